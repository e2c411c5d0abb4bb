/** Following a caller's `AbortSignal` without piling listeners on it. */
const watchers = new WeakMap();
const twins = new WeakMap();
const keptAlive = new WeakMap();
/**
 * Calls `onAbort` on an abort, until the returned function is called.
 *
 * A signal has one listener however many calls share it, and none after the last.
 */
export function watch(signal, onAbort) {
    const callbacks = watchers.get(signal) ?? new Set();
    if (callbacks.size === 0) {
        watchers.set(signal, callbacks);
        signal.addEventListener("abort", notify);
    }
    callbacks.add(onAbort);
    return () => {
        callbacks.delete(onAbort);
        if (callbacks.size === 0)
            signal.removeEventListener("abort", notify);
    };
}
function notify() {
    for (const callback of watchers.get(this) ?? [])
        callback();
}
/** The signal itself or, for a polyfill such as grammY's, a real one that follows it. */
export function toNative(signal) {
    if (isNative(signal))
        return signal;
    let twin = twins.get(signal);
    if (!twin) {
        const controller = new AbortController();
        const abort = () => controller.abort(signal.reason);
        if (signal.aborted)
            abort();
        else
            signal.addEventListener("abort", abort, { once: true });
        twin = controller.signal;
        twins.set(signal, twin);
    }
    return twin;
}
/**
 * A signal for one attempt, through which `theirs` still aborts the body after the call is over.
 *
 * Node links signals weakly, so a timeout or a `Request`'s signal would be lost to the garbage
 * collector. `owner` is what has to stay alive for `theirs` to fire.
 */
export function either(ours, theirs, owner) {
    const joined = AbortSignal.any([ours, theirs]);
    keptAlive.set(joined, owner);
    return joined;
}
function isNative(signal) {
    return signal instanceof AbortSignal;
}
