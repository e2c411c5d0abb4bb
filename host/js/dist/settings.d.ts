/** Gathering the options, variables and files from which the policy works out the settings. */
import type { Settings } from "./component.js";
import type { Options } from "./options.js";
/**
 * Reads the settings that these options, the environment and the config files come to.
 *
 * @throws {SettingsError} If one of them is wrong.
 */
export declare function resolveSettings(options?: Options): Settings;
