/** An instance of the component with its clock, stores and sleeping calls, rebuilt after a trap. */
import { type Clock } from "./clock.js";
import { type CallId, type Entry, type Policy, type Turn } from "./component.js";
import type { Status } from "./events.js";
import type { Options } from "./options.js";
import { Link, type Sharer } from "./store/link.js";
import type { Store } from "./store/store.js";
/** The instance that a call was in is gone. */
export declare class Trapped extends Error {
}
/** Something that sleeps until another call's turn wakes it. */
export interface Sleeper {
    /** Ends its wait, or the one that it is about to begin. */
    wake(): void;
}
/** What serves the calls of many clients, whatever their settings. */
export declare class Engine {
    #private;
    /** It outlives its clients, so that a client made for each request still honours holds. */
    static readonly shared: Engine;
    /** The time that every instance is told. */
    readonly clock: Clock;
    /** The thread's engine, unless the options ask for another. */
    static for({ isolated, clock, seed }: Options): Engine;
    private constructor();
    /** The instance for new calls. */
    current(): Instance;
    /** Why calls are slow. */
    status(): Status;
    /**
     * Opens a store, or joins the clients that have it open. It stays open until each has released it.
     *
     * @throws {StoreError} If the file cannot be used.
     */
    link(store: string | Store): Link;
}
/** An engine's component, until it traps. A call stays with the instance that it entered. */
export declare class Instance implements Sharer {
    #private;
    /** Set once it has failed, which is for good. */
    trap: Trapped | undefined;
    /** Takes over a policy that has been started. What it has to tell others goes to `publish`. */
    constructor(policy: Policy, clock: Clock, publish: (entries: Entry[]) => void);
    /** A name for a new call. */
    newId(): CallId;
    /**
     * Calls into the component.
     *
     * @throws {Trapped} If it traps, or has before.
     */
    run<T>(act: (policy: Policy) => T): T;
    /** Takes a turn for a call, notes its sleeper if it is to wait, and wakes whom the turn names. */
    turn(ask: "next" | "cancel", id: CallId, sleeper?: Sleeper): Turn;
    /** Ends the waits of these calls. */
    wake(ids: Iterable<CallId>): void;
    /** Lets go of a call's sleeper. */
    forget(id: CallId): void;
    /** See {@link Sharer.share}. */
    share(all: boolean): void;
    /** See {@link Sharer.merge}. */
    merge(entries: Entry[]): void;
}
