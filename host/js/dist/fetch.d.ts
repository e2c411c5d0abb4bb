import type { Population } from "./component.js";
import type { Options } from "./options.js";
/** A `fetch` with the policy in it. */
export interface RetryFetch {
    /** As the global `fetch`. With no response to give, it rejects with a {@link CallError}. */
    (input: string | URL | Request, init?: RequestInit): Promise<Response>;
    /** Counts the calls and scopes in this client's engine, which other clients may share. */
    census(): Population;
}
/**
 * Makes a drop-in `fetch` that orders, paces and retries its calls.
 *
 * Any response but a first-try success carries the headers `reprise-outcome`, `reprise-reason`
 * and `reprise-attempts`. Clients with equal settings share their lines, holds and limits.
 *
 * @throws {SettingsError} If an option, a variable or a config file is wrong.
 */
export declare function createFetch(options?: Options): RetryFetch;
