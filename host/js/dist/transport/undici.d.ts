/**
 * Watching Node's `fetch`, and keeping it from overruling the policy.
 *
 * Left alone, it gives up on a response after 300 s, and sends a request again by itself after a
 * 421. Its `dispatcher` option is the one place where either can be stopped: a status on which
 * `fetch` would act is masked there, and restored afterwards. It is also where a request can be
 * seen to leave, and be stopped for less than an `AbortController` costs.
 */
import type { Clock } from "../clock.js";
/** As much of undici's `Dispatcher` as is used here and by `fetch`. */
interface Dispatcher {
    readonly isMockActive?: boolean;
    /** An `Agent` has them for each origin, since undici 7. */
    readonly stats?: Record<string, {
        running?: number;
    } | undefined>;
    dispatch(options: DispatchOptions, handler: Handler): boolean;
}
interface DispatchOptions {
    headersTimeout?: number;
    body?: unknown;
}
/** The callbacks of a request, under their names before undici 8 and since. */
interface Handler {
    onConnect?(abort: Abort, context: unknown): unknown;
    onHeaders?(status: number, ...rest: unknown[]): unknown;
    onData?(chunk: Uint8Array): unknown;
    onComplete?(trailers: unknown): unknown;
    onRequestStart?(controller: {
        abort: Abort;
    }, context: unknown): unknown;
    onResponseStart?(controller: unknown, status: number, ...rest: unknown[]): unknown;
    onResponseData?(controller: unknown, chunk: Uint8Array): unknown;
    onResponseEnd?(controller: unknown, trailers: unknown): unknown;
}
type Abort = (reason: Error) => void;
/** Whether `send` is Node's own `fetch`. */
export declare function isBuiltIn(send: unknown): boolean;
/** A dispatcher for one request, in front of the one that would have had it. */
export declare class SingleDispatch implements Dispatcher {
    #private;
    /** When the request got a connection, and began to leave. */
    sentAt: number | undefined;
    /** Whether its pool had no connection ready for it. */
    wasQueued: boolean;
    /** What has to stay alive, for as long as the request is open, for the caller's signal to fire. */
    readonly signalOwner: unknown;
    /** Puts itself into `init`, which must be for Node's own `fetch`. It follows no redirect. */
    constructor(init: RequestInit, clock: Clock, signalOwner: unknown);
    /** Tells `fetch` in which form undici's `MockAgent` wants the body. */
    get isMockActive(): boolean | undefined;
    /** Whether no byte of the request has left. A mock does not say when one would have. */
    get isUnsent(): boolean;
    /** Whether it waits behind other requests to `url`'s origin, and not for a server to connect. */
    isBehindOthers(url: string): boolean;
    /** Passes the request on. A dispatcher that the caller gave keeps its own timeout. */
    dispatch(options: DispatchOptions, handler: Handler): boolean;
    /** Closes the request or, if it has no connection yet, keeps it from leaving. */
    abort(): void;
    /** The response with the status that the server gave it. */
    unmask(response: Response): Response;
    /** A copy of the body, if all of it came with the head and needs no decoding. */
    takeBody({ headers }: Response): Uint8Array | undefined;
}
export {};
