import type { Population } from "./component.js";
import type { Status } from "./events.js";
import type { Options } from "./options.js";
/** A `fetch` with the policy in it. */
export interface RetryFetch {
    /** As the global `fetch`. With no response to give, it rejects with a {@link CallError}. */
    (input: string | URL | Request, init?: RequestInit): Promise<Response>;
    /** Counts the calls and scopes in this client's engine, which other clients may share. */
    census(): Population;
    /** Says why the calls in this client's engine are slow. */
    status(): Status;
    /**
     * Resolves when this client has no call left. After `graceMs`, 10 s by default, a call that
     * would wait ends `deferred` instead. A request in flight is always left to finish.
     */
    drain(graceMs?: number): Promise<void>;
}
/**
 * Makes a drop-in `fetch` that orders, paces and retries its calls.
 *
 * Any response but a first-try success carries the headers `reprise-outcome`, `reprise-reason`
 * and `reprise-attempts`. The clients of a thread share their lines, holds and limits.
 *
 * @throws {SettingsError} If an option, a variable or a config file is wrong.
 * @throws {StoreError} If the store cannot be used.
 */
export declare function createFetch(options?: Options): RetryFetch;
/** Says why this thread's calls are slow. An isolated client has a `status` of its own. */
export declare function status(): Status;
/** As {@link RetryFetch.drain}, for every client of this thread, those inside presets included. */
export declare function drain(graceMs?: number): Promise<void>;
