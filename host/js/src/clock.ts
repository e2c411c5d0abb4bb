import { later } from "./platform.js";

/** A source of time, in milliseconds since the Unix epoch. */
export interface Clock {
  /** The time. It never goes back. */
  now(): number;
  /**
   * Calls `ring` after `ms`, unless the returned function is called first.
   *
   * A `"wait"` is time that a call spends idle. A `"limit"` bounds I/O that is under way.
   */
  alarm(ms: number, ring: () => void, kind: "wait" | "limit"): () => void;
}

/** A timer set for longer than this fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A timer that rings later than this shows that the process was paused, or its loop blocked. */
export const PAUSE_MS = 50;
/** The most time that I/O is given to catch up after a pause. */
const CATCH_UP_MS = 1000;

const origin = performance.timeOrigin;

/** Real time, from the monotonic clock. */
export const systemClock: Clock = {
  now: () => origin + performance.now(),
  alarm(ms, ring, kind) {
    const delay = Math.min(Math.ceil(ms), LONGEST_TIMER_MS);
    if (kind === "limit") return limit(delay, ring);
    const timer = setTimeout(ring, delay);
    return () => clearTimeout(timer);
  },
};

/** Timers run before I/O, so a plain one would overtake a reply that came during a pause. */
function limit(ms: number, ring: () => void): () => void {
  const due = performance.now() + ms;
  let isStopped = false;
  const ringAfterIo = (): void => later(() => isStopped || ring());
  let timer = setTimeout(() => {
    const lateMs = performance.now() - due;
    if (lateMs > PAUSE_MS) timer = setTimeout(ringAfterIo, Math.min(lateMs, CATCH_UP_MS));
    else ringAfterIo();
  }, ms);
  return () => {
    isStopped = true;
    clearTimeout(timer);
  };
}
