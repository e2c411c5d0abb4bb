/**
 * The bare policy, for programs that do their own I/O. `wit/policy.wit` says how to drive it.
 *
 * @module
 */
export * from "./component.js";
export { resolveSettings } from "./settings.js";
