/** Following a caller's `AbortSignal` without piling listeners on it. */
/**
 * Calls `onAbort` on an abort, until the returned function is called.
 *
 * A signal has one listener however many calls share it, and none after the last.
 */
export declare function watch(signal: AbortSignal, onAbort: () => void): () => void;
/** The signal itself or, for a polyfill such as grammY's, a real one that follows it. */
export declare function toNative(signal: AbortSignal): AbortSignal;
/**
 * A signal for one attempt, through which `theirs` still aborts the body after the call is over.
 *
 * Node links signals weakly, so a timeout or a `Request`'s signal would be lost to the garbage
 * collector. `owner` is what has to stay alive for `theirs` to fire.
 */
export declare function either(ours: AbortSignal, theirs: AbortSignal, owner: unknown): AbortSignal;
