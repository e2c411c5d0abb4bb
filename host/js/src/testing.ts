/**
 * Running tests without real waits.
 *
 * @module
 */

import { type Clock, systemClock } from "./clock.js";

interface Alarm {
  at: number;
  kind: "wait" | "limit" | "sleep";
  ring: () => void;
}

/**
 * A clock that jumps over waits: `createFetch({ clock: new VirtualClock() })`.
 *
 * It stands still while a request is in flight, so it works against real sockets as well as
 * mocks: a jump would time that request out. Meanwhile its alarms run in real time.
 */
export class VirtualClock implements Clock {
  #now: number;
  readonly #alarms = new Set<Alarm>();
  #isJumpPlanned = false;

  /** Starts at this time, in milliseconds since the Unix epoch. */
  constructor(now: number = Date.now()) {
    this.#now = now;
  }

  /** The time, which moves only when an alarm rings. */
  now(): number {
    return this.#now;
  }

  /** See {@link Clock.alarm}. */
  alarm(ms: number, ring: () => void, kind: "wait" | "limit"): () => void {
    return this.#set(ms, ring, kind);
  }

  /**
   * Takes virtual time, for a mock `fetch` that plays a slow server. The clock does not stand
   * still for a request that is sleeping here. It rejects if `signal` is aborted.
   */
  sleep(ms: number, signal?: AbortSignal | null): Promise<void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = (): void => {
        stop();
        reject(signal?.reason);
      };
      const ring = (): void => {
        signal?.removeEventListener("abort", abort);
        resolve();
      };
      const stop = this.#set(ms, ring, "sleep");
      signal?.addEventListener("abort", abort, { once: true });
    });
  }

  #set(ms: number, ring: () => void, kind: Alarm["kind"]): () => void {
    const stop = (): void => {
      stopRealAlarm();
      this.#alarms.delete(alarm);
      this.#planJump();
    };
    const alarm: Alarm = {
      // Whole milliseconds, as real timers count.
      at: this.#now + Math.ceil(ms),
      kind,
      ring: () => {
        stop();
        this.#now = Math.max(this.#now, alarm.at);
        ring();
      },
    };
    const stopRealAlarm = systemClock.alarm(ms, alarm.ring, "wait");
    this.#alarms.add(alarm);
    this.#planJump();
    return stop;
  }

  /** Waits a turn of the event loop, so that whatever can happen at this time does so first. */
  #planJump(): void {
    if (this.#isJumpPlanned || this.#alarms.size === 0) return;
    this.#isJumpPlanned = true;
    (globalThis.setImmediate ?? setTimeout)(() => {
      this.#isJumpPlanned = false;
      const alarms = [...this.#alarms];
      const count = (kind: Alarm["kind"]): number => alarms.filter((a) => a.kind === kind).length;
      if (alarms.length === 0 || count("limit") > count("sleep")) return;
      alarms.reduce((first, alarm) => (alarm.at < first.at ? alarm : first)).ring();
    });
  }
}
