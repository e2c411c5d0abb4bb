import {
  systemClock
} from "./shared/ALQTQHQD.js";
import "./shared/S23KWKER.js";

// host/js/src/testing.ts
var VirtualClock = class {
  #now;
  #alarms = /* @__PURE__ */ new Set();
  #isJumpPlanned = false;
  /** Starts at this time, in milliseconds since the Unix epoch. */
  constructor(now = Date.now()) {
    this.#now = now;
  }
  /** The time, which moves only when an alarm rings. */
  now() {
    return this.#now;
  }
  /** See {@link Clock.alarm}. */
  alarm(ms, ring, kind) {
    return this.#set(ms, ring, kind);
  }
  /**
   * Takes virtual time, for a mock `fetch` that plays a slow server. The clock does not stand
   * still for a request that is sleeping here. It rejects if `signal` is aborted.
   */
  sleep(ms, signal) {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = () => {
        stop();
        reject(signal?.reason);
      };
      const ring = () => {
        signal?.removeEventListener("abort", abort);
        resolve();
      };
      const stop = this.#set(ms, ring, "sleep");
      signal?.addEventListener("abort", abort, { once: true });
    });
  }
  #set(ms, ring, kind) {
    const stop = () => {
      stopRealAlarm();
      this.#alarms.delete(alarm);
      this.#planJump();
    };
    const alarm = {
      // Whole milliseconds, as real timers count.
      at: this.#now + Math.ceil(ms),
      kind,
      ring: () => {
        stop();
        this.#now = Math.max(this.#now, alarm.at);
        ring();
      }
    };
    const stopRealAlarm = systemClock.alarm(ms, alarm.ring, "wait");
    this.#alarms.add(alarm);
    this.#planJump();
    return stop;
  }
  /** Waits a turn of the event loop, so that whatever can happen at this time does so first. */
  #planJump() {
    if (this.#isJumpPlanned || this.#alarms.size === 0) return;
    this.#isJumpPlanned = true;
    (globalThis.setImmediate ?? setTimeout)(() => {
      this.#isJumpPlanned = false;
      const alarms = [...this.#alarms];
      const count = (kind) => alarms.filter((a) => a.kind === kind).length;
      if (alarms.length === 0 || count("limit") > count("sleep")) return;
      alarms.reduce((first, alarm) => alarm.at < first.at ? alarm : first).ring();
    });
  }
};
export {
  VirtualClock
};
