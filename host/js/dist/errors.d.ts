import type { Conclusion, Outcome, Reason } from "./component.js";
/** The part of a conclusion that an error carries. */
export type Ending = Pick<Conclusion, "outcome" | "reason" | "attempts" | "waitMs">;
/**
 * A call that ended with no response, or whose response failed after the caller had its head.
 * Neither it nor its cause holds the URL.
 *
 * With no response it has the name and message of Node's own error, by which libraries know a
 * network failure.
 */
export declare class CallError extends TypeError {
    /** Whether the request took effect, and whether sending it again is harmless. */
    readonly outcome: Outcome;
    /** Why the call ended. */
    readonly reason: Reason;
    /** How many requests were started. */
    readonly attempts: number;
    /** When to come back, if the call was `deferred`. */
    readonly waitMs: number | undefined;
    /** Reports `ending`, which `cause` led to. */
    constructor(ending: Ending, cause: unknown, message?: string);
}
/** The error that the reader of a failed body gets. */
export declare function bodyError(ending: Ending, cause: unknown): CallError;
/** The store cannot be opened, or is not one that this version can use. */
export declare class StoreError extends Error {
    readonly name = "StoreError";
}
/** A config file, a variable or an option is wrong. The message never quotes a file. */
export declare class SettingsError extends Error {
    readonly name = "SettingsError";
}
/**
 * Puts the outcome on the reason for an abort, which `fetch` must throw as it is.
 *
 * All the calls of one signal share its reason, so `unknown` is never overwritten.
 */
export declare function markAborted(error: unknown, { outcome }: Ending): unknown;
