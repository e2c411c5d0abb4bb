/**
 * Running tests without real waits.
 *
 * @module
 */
import { type Clock } from "./clock.js";
/**
 * A clock that jumps over waits: `createFetch({ clock: new VirtualClock() })`.
 *
 * It stands still while a request is in flight, so it works against real sockets as well as
 * mocks: a jump would time that request out. Meanwhile its alarms run in real time.
 */
export declare class VirtualClock implements Clock {
    #private;
    /** Starts at this time, in milliseconds since the Unix epoch. */
    constructor(now?: number);
    /** The time, which moves only when an alarm rings. */
    now(): number;
    /** See {@link Clock.alarm}. */
    alarm(ms: number, ring: () => void, kind: "wait" | "limit"): () => void;
    /**
     * Takes virtual time, for a mock `fetch` that plays a slow server. The clock does not stand
     * still for a request that is sleeping here. It rejects if `signal` is aborted.
     */
    sleep(ms: number, signal?: AbortSignal | null): Promise<void>;
}
