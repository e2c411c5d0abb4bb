import type { Clock } from "./clock.js";
import type { Sleeper } from "./engine.js";
/** Everything that one call waits for, so that an abort ends any of it at once. */
export declare class Waiter implements Sleeper {
    #private;
    /** Waits on `clock`. Once `signal` is aborted, every wait rejects with its reason. */
    constructor(clock: Clock, signal: AbortSignal | undefined);
    /** Ends the sleep. An event hook can cause this before the sleep has begun. */
    wake(): void;
    /** Sleeps until woken, or until the given time. */
    sleep(until: number | undefined): Promise<void>;
    /** What `work` comes to, or `undefined` if it takes over `ms`. The work itself goes on. */
    within<T>(ms: number, work: Promise<T>): Promise<T | undefined>;
    /** As {@link within}, given the time at which to stop. */
    until<T>(time: number, work: Promise<T>): Promise<T | undefined>;
}
