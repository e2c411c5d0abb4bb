/**
 * Keeping Node's `fetch` from overruling the policy.
 *
 * Left alone, it gives up on a response head after 300 s, and sends a request again by itself
 * after a 421. Its `dispatcher` option is the one place where either can be stopped: a status on
 * which `fetch` would act is masked there, and restored afterwards.
 */
/** As much of undici's `Dispatcher` as `fetch` uses. */
interface Dispatcher {
    readonly isMockActive?: boolean;
    dispatch(options: {
        headersTimeout?: number;
    }, handler: Handler): boolean;
}
/** The callback for a response head, under its name before undici 8 and since. */
interface Handler {
    onHeaders?(status: number, ...rest: unknown[]): unknown;
    onResponseStart?(controller: unknown, status: number, ...rest: unknown[]): unknown;
}
/** A dispatcher for one request, in front of the one that would have had it. */
export declare class SingleDispatch implements Dispatcher {
    #private;
    /** Puts one into `init`, if `send` is Node's own `fetch` and is to follow no redirect. */
    static install(send: unknown, init: RequestInit): SingleDispatch | undefined;
    private constructor();
    /** Tells `fetch` in which form undici's `MockAgent` wants the body. */
    get isMockActive(): boolean | undefined;
    /** Passes the request on. A dispatcher that the caller gave keeps its own timeout. */
    dispatch(options: {
        headersTimeout?: number;
    }, handler: Handler): boolean;
    /** The response with the status that the server gave it. */
    unmask(response: Response): Response;
}
export {};
