/** An instance of the component with its clock and its sleeping calls, rebuilt after a trap. */
import { type Clock } from "./clock.js";
import { type CallId, type Policy, type Settings, type Turn } from "./component.js";
import type { Options } from "./options.js";
/** The instance that a call was in is gone. */
export declare class Trapped extends Error {
}
/** Something that sleeps until another call's turn wakes it. */
export interface Sleeper {
    /** Ends its wait, or the one that it is about to begin. */
    wake(): void;
}
/** What serves all the calls of clients with equal settings. */
export declare class Engine {
    #private;
    /** The time that every instance is told. */
    readonly clock: Clock;
    /** Joins the engine that has these settings, or makes one. */
    static for(settings: Settings, { isolated, clock, seed }: Options): Engine;
    private constructor();
    /** The instance for new calls. */
    current(): Instance;
}
/** One life of an engine. A call stays with the instance that it entered. */
export declare class Instance {
    #private;
    /** Set once it has failed, which is for good. */
    trap: Trapped | undefined;
    /** Takes over a policy that has been started. */
    constructor(policy: Policy);
    /** A name for a new call. */
    newId(): CallId;
    /**
     * Calls into the component.
     *
     * @throws {Trapped} If it traps, or has before.
     */
    run<T>(act: (policy: Policy) => T): T;
    /** Takes a turn for a call, puts it to bed if it is to wait, and wakes whom the turn names. */
    turn(ask: "next" | "cancel", id: CallId, now: number, sleeper: Sleeper): Turn;
}
