import type { Clock } from "./clock.js";
import type { Sleeper } from "./engine.js";
/** Everything that one driver waits for, so that any of it can be ended at once. */
export declare class Waiter implements Sleeper {
    #private;
    /** Waits on `clock`. */
    constructor(clock: Clock);
    /** Ends the sleep. An event hook can cause this before the sleep has begun. */
    wake(): void;
    /** Ends whatever is being waited for, as if its time were up. */
    interrupt(): void;
    /** Sleeps until woken, or until the given time. */
    sleep(until?: number): Promise<void>;
    /** What `work` comes to, or `undefined` if it takes over `ms`. The work itself goes on. */
    within<T>(ms: number, work: Promise<T>): Promise<T | undefined>;
}
