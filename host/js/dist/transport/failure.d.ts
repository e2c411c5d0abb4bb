/**
 * Naming why an attempt had no response.
 *
 * A name that says "never left" allows a resend, so each needs proof. The rest is `reset`, and
 * that includes every network error in a browser, which gives no cause.
 */
import type { Failure } from "../component.js";
/**
 * An attempt that had no response.
 *
 * It keeps only the code of the transport's own error, whose text may quote the URL or a header.
 */
export declare class TransportError extends Error {
    readonly name = "TransportError";
    /** What kind of failure it was. */
    readonly failure: Failure;
    /** The system's or undici's code, such as `ECONNRESET`. */
    readonly code: string | undefined;
    /** Labels what the transport threw, if it threw. */
    constructor(failure: Failure, thrown?: unknown);
}
/** Names the failure of a request for `url`. `isUnsent` is proof that it had no connection. */
export declare function nameFailure(error: unknown, url: string, init: RequestInit, isUnsent: boolean): Failure;
