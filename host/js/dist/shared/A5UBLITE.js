// host/js/src/clock.ts
var LONGEST_TIMER_MS = 2 ** 31 - 1;
var origin = performance.timeOrigin;
var systemClock = {
  now: () => origin + performance.now(),
  alarm(ms, ring) {
    const timer = setTimeout(ring, Math.min(Math.ceil(ms), LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  }
};

export {
  LONGEST_TIMER_MS,
  systemClock
};
