import type { Clock } from "./clock.js";
import type { Sleeper } from "./engine.js";
import { runtime } from "./platform.js";

/**
 * workerd cancels a request that waits only for another request to wake it. There a sleeper looks
 * for its wake this often, on a timer of its own.
 */
const POLL_MS = runtime === "workerd" ? 10 : undefined;

/** Everything that one driver waits for, so that any of it can be ended at once. */
export class Waiter implements Sleeper {
  readonly #clock: Clock;
  #isWoken = false;
  #isAsleep = false;
  #endWait: (() => void) | undefined;

  /** Waits on `clock`. */
  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Ends the sleep. An event hook can cause this before the sleep has begun. */
  wake(): void {
    this.#isWoken = true;
    if (this.#isAsleep && !POLL_MS) this.#endWait?.();
  }

  /** Ends whatever is being waited for, as if its time were up. */
  interrupt(): void {
    this.#isWoken = true;
    this.#endWait?.();
  }

  /** Sleeps until woken, or until the given time. */
  async sleep(until = Number.POSITIVE_INFINITY): Promise<void> {
    this.#isAsleep = true;
    while (!this.#isWoken) {
      const ms = until - this.#clock.now();
      const stretch = Math.min(ms, POLL_MS ?? ms);
      await this.#race(undefined, stretch, "wait");
      if (stretch === ms) break;
    }
    this.#isAsleep = false;
    this.#isWoken = false;
  }

  /** What `work` comes to, or `undefined` if it takes over `ms`. The work itself goes on. */
  within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
    return this.#race(work, ms, "limit");
  }

  #race<T>(work: Promise<T> | undefined, ms: number, kind: "wait" | "limit") {
    return new Promise<T | undefined>((resolve, reject) => {
      const end = (value?: T): void => {
        stopAlarm?.();
        resolve(value);
      };
      const stopAlarm = Number.isFinite(ms)
        ? this.#clock.alarm(Math.max(ms, 0), end, kind)
        : undefined;
      this.#endWait = end;
      work?.then(end, (error) => {
        stopAlarm?.();
        reject(error);
      });
    });
  }
}
