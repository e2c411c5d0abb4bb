/**
 * A call that ended with no response. Neither it nor its cause holds the URL.
 *
 * It has the name and message of Node's own error, by which libraries know a network failure.
 */
export class CallError extends TypeError {
    /** Whether the request took effect, and whether sending it again is harmless. */
    outcome;
    /** Why the call ended. */
    reason;
    /** How many requests were started. */
    attempts;
    /** When to come back, if the call was `deferred`. */
    waitMs;
    /** Reports `ending`, which `cause` led to. */
    constructor(ending, cause) {
        super("fetch failed", { cause });
        this.outcome = ending.outcome;
        this.reason = ending.reason;
        this.attempts = ending.attempts;
        this.waitMs = ending.waitMs;
    }
}
/** A config file, a variable or an option is wrong. The message never quotes a file. */
export class SettingsError extends Error {
    name = "SettingsError";
}
/**
 * Puts the outcome on the reason for an abort, which `fetch` must throw as it is.
 *
 * All the calls of one signal share its reason, so `unknown` is never overwritten.
 */
export function markAborted(error, { outcome }) {
    if (typeof error === "object" && error && Reflect.get(error, "outcome") !== "unknown") {
        // This leaves a frozen object alone, where an assignment would throw.
        Reflect.set(error, "outcome", outcome);
    }
    return error;
}
