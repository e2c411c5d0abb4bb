import type { Clock } from "./clock.js";
import type { Sleeper } from "./engine.js";
import { watch } from "./signal.js";

/** Everything that one call waits for, so that an abort ends any of it at once. */
export class Waiter implements Sleeper {
  readonly #clock: Clock;
  readonly #signal: AbortSignal | undefined;
  #isWoken = false;
  #endSleep: (() => void) | undefined;

  /** Waits on `clock`. Once `signal` is aborted, every wait rejects with its reason. */
  constructor(clock: Clock, signal: AbortSignal | undefined) {
    this.#clock = clock;
    this.#signal = signal;
  }

  /** Ends the sleep. An event hook can cause this before the sleep has begun. */
  wake(): void {
    this.#isWoken = true;
    this.#endSleep?.();
  }

  /** Sleeps until woken, or until the given time. */
  async sleep(until: number | undefined): Promise<void> {
    if (!this.#isWoken) {
      const woken = new Promise<void>((resolve) => {
        this.#endSleep = resolve;
      });
      await this.#race(woken, until === undefined ? until : until - this.#clock.now(), "wait");
    }
    this.#isWoken = false;
  }

  /** What `work` comes to, or `undefined` if it takes over `ms`. The work itself goes on. */
  within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
    return this.#race(work, ms, "limit");
  }

  /** As {@link within}, given the time at which to stop. */
  until<T>(time: number, work: Promise<T>): Promise<T | undefined> {
    return this.within(time - this.#clock.now(), work);
  }

  #race<T>(work: Promise<T>, ms: number | undefined, kind: "wait" | "limit") {
    return new Promise<T | undefined>((resolve, reject) => {
      const signal = this.#signal;
      const succeed = (value?: T): void => {
        stopAlarm?.();
        unwatch?.();
        resolve(value);
      };
      const fail = (error: unknown): void => {
        reject(error);
        succeed();
      };
      const stopAlarm =
        ms === undefined ? undefined : this.#clock.alarm(Math.max(ms, 0), succeed, kind);
      const unwatch = signal && watch(signal, () => fail(signal.reason));
      work.then(succeed, fail);
      if (signal?.aborted) fail(signal.reason);
    });
  }
}
