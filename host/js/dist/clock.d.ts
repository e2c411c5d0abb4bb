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
export declare const LONGEST_TIMER_MS: number;
/** A timer that rings later than this shows that the process was paused, or its loop blocked. */
export declare const PAUSE_MS = 50;
/** Real time, from the monotonic clock. */
export declare const systemClock: Clock;
