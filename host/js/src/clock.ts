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

const origin = performance.timeOrigin;

/** Real time, from the monotonic clock. */
export const systemClock: Clock = {
  now: () => origin + performance.now(),
  alarm(ms, ring) {
    const timer = setTimeout(ring, Math.min(Math.ceil(ms), LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
};
