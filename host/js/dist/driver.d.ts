/** The loop of `wit/policy.wit`: doing what the policy says for one id, until the call is over. */
import type { Client } from "./client.js";
import type { CallId, Conclusion, KeepAlive, Step } from "./component.js";
import type { Delivery } from "./delivery.js";
import type { Instance, Sleeper } from "./engine.js";
import { Incoming } from "./incoming.js";
import type { Outgoing } from "./outgoing.js";
import type { CallTrace } from "./tracing.js";
import { TransportError } from "./transport/failure.js";
/** The call that a driver works for. It has two drivers while it is hedged, and otherwise one. */
export interface Owner {
    readonly client: Client;
    readonly outgoing: Outgoing;
    readonly trace: CallTrace | undefined;
    /** Requests started so far. */
    attempts: number;
    /** Asks the policy for a driver's next step, and passes on the events. */
    next(driver: Driver): Step;
    /** Starts a second driver. */
    fork(driver: Driver): void;
    /** Tells the caller that a stream is coming, if it may be timing the wait. */
    keepAlive(incoming: Incoming, how: KeepAlive): void;
    /** Gives the caller the response, and returns where the rest of its body goes, if any is to come. */
    deliver(incoming: Incoming, headers: [string, string][]): Delivery | undefined;
    /** Ends the call as the policy concluded or, with no conclusion, as a first-try success. */
    conclude(driver: Driver, conclusion?: Conclusion): void;
    /** Ends the call because of an error on this side. */
    abort(error: unknown): void;
}
/** One id of a call, and the attempts that are made under it. */
export declare class Driver {
    #private;
    readonly id: CallId;
    /** What the last attempt came to. */
    last: Incoming | TransportError | undefined;
    /** Nothing happens until {@link run}. */
    constructor(owner: Owner, instance: Instance);
    /** What the engine wakes. */
    get sleeper(): Sleeper;
    /** Gives the call its place in line. Returns the first step, if that is known already. */
    enter(mayBegin: boolean): Step | undefined;
    /** Sees the call through, starting with a step or once a promise resolves. It never rejects. */
    run(first?: Step | Promise<void>): Promise<void>;
    /** Stops for good, and closes whatever request is open. Returns whether one had yet to leave. */
    stop(): boolean;
    /** Lets go of the last attempt's response. */
    discardLast(): void;
}
