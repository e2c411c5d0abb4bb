/** Following a caller's `AbortSignal` without piling listeners on it. */

const watchers = new WeakMap<AbortSignal, Set<() => void>>();
const twins = new WeakMap<AbortSignal, AbortSignal>();
const keptAlive = new WeakMap<AbortSignal, unknown>();

/**
 * Calls `onAbort` on an abort, until the returned function is called.
 *
 * A signal has one listener however many calls share it, and none after the last.
 */
export function watch(signal: AbortSignal, onAbort: () => void): () => void {
  const callbacks = watchers.get(signal) ?? new Set();
  if (callbacks.size === 0) {
    watchers.set(signal, callbacks);
    signal.addEventListener("abort", notify);
  }
  callbacks.add(onAbort);
  return () => {
    callbacks.delete(onAbort);
    if (callbacks.size === 0) signal.removeEventListener("abort", notify);
  };
}

function notify(this: AbortSignal): void {
  for (const callback of watchers.get(this) ?? []) callback();
}

/** The signal itself or, for a polyfill such as grammY's, a real one that follows it. */
export function toNative(signal: AbortSignal): AbortSignal {
  if (isNative(signal)) return signal;
  let twin = twins.get(signal);
  if (!twin) {
    const controller = new AbortController();
    const abort = (): void => controller.abort(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort, { once: true });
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
export function either(ours: AbortSignal, theirs: AbortSignal, owner: unknown): AbortSignal {
  const joined = AbortSignal.any([ours, theirs]);
  keptAlive.set(joined, owner);
  return joined;
}

function isNative(signal: unknown): boolean {
  return signal instanceof AbortSignal;
}
