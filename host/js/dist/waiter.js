import { watch } from "./signal.js";
/** Everything that one call waits for, so that an abort ends any of it at once. */
export class Waiter {
    #clock;
    #signal;
    #isWoken = false;
    #endSleep;
    /** Waits on `clock`. Once `signal` is aborted, every wait rejects with its reason. */
    constructor(clock, signal) {
        this.#clock = clock;
        this.#signal = signal;
    }
    /** Ends the sleep. An event hook can cause this before the sleep has begun. */
    wake() {
        this.#isWoken = true;
        this.#endSleep?.();
    }
    /** Sleeps until woken, or until the given time. */
    async sleep(until) {
        if (!this.#isWoken) {
            const woken = new Promise((resolve) => {
                this.#endSleep = resolve;
            });
            await this.#race(woken, until === undefined ? until : until - this.#clock.now(), "wait");
        }
        this.#isWoken = false;
    }
    /** What `work` comes to, or `undefined` if it takes over `ms`. The work itself goes on. */
    within(ms, work) {
        return this.#race(work, ms, "limit");
    }
    /** As {@link within}, given the time at which to stop. */
    until(time, work) {
        return this.within(time - this.#clock.now(), work);
    }
    #race(work, ms, kind) {
        return new Promise((resolve, reject) => {
            const signal = this.#signal;
            const succeed = (value) => {
                stopAlarm?.();
                unwatch?.();
                resolve(value);
            };
            const fail = (error) => {
                reject(error);
                succeed();
            };
            const stopAlarm = ms === undefined ? undefined : this.#clock.alarm(Math.max(ms, 0), succeed, kind);
            const unwatch = signal && watch(signal, () => fail(signal.reason));
            work.then(succeed, fail);
            if (signal?.aborted)
                fail(signal.reason);
        });
    }
}
