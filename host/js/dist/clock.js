/** A timer set for longer than this fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
const origin = performance.timeOrigin;
/** Real time, from the monotonic clock. */
export const systemClock = {
    now: () => origin + performance.now(),
    alarm(ms, ring) {
        const timer = setTimeout(ring, Math.min(Math.ceil(ms), LONGEST_TIMER_MS));
        return () => clearTimeout(timer);
    },
};
