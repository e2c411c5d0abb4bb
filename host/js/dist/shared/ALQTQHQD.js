import {
  later
} from "./S23KWKER.js";

// host/js/src/clock.ts
var LONGEST_TIMER_MS = 2 ** 31 - 1;
var PAUSE_MS = 50;
var CATCH_UP_MS = 1e3;
var origin = performance.timeOrigin;
var systemClock = {
  now: () => origin + performance.now(),
  alarm(ms, ring, kind) {
    const delay = Math.min(Math.ceil(ms), LONGEST_TIMER_MS);
    if (kind === "limit") return limit(delay, ring);
    const timer = setTimeout(ring, delay);
    return () => clearTimeout(timer);
  }
};
function limit(ms, ring) {
  const due = performance.now() + ms;
  let isStopped = false;
  const ringAfterIo = () => later(() => isStopped || ring());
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

export {
  LONGEST_TIMER_MS,
  PAUSE_MS,
  systemClock
};
