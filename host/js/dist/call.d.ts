/** One call as its caller sees it: a promise, a signal, events, and a body that may yet fail. */
import type { Client } from "./client.js";
import type { Conclusion, KeepAlive, Step } from "./component.js";
import { Delivery } from "./delivery.js";
import { Driver, type Owner } from "./driver.js";
import { Incoming } from "./incoming.js";
import type { Outgoing } from "./outgoing.js";
import { CallTrace } from "./tracing.js";
/** A request on its way through the policy. */
export declare class Call implements Owner {
    #private;
    readonly client: Client;
    readonly outgoing: Outgoing;
    readonly trace: CallTrace | undefined;
    attempts: number;
    /** Nothing happens until {@link run}. */
    constructor(client: Client, outgoing: Outgoing);
    /** Takes the call's place in line before it returns, and then sees the call through. */
    run(): Promise<Response>;
    /** See {@link Owner.next}. */
    next(driver: Driver): Step;
    /** See {@link Owner.fork}. */
    fork(driver: Driver): void;
    /** See {@link Owner.keepAlive}. */
    keepAlive(incoming: Incoming, { text, everyMs }: KeepAlive): void;
    /** See {@link Owner.deliver}. */
    deliver(incoming: Incoming, headers: [string, string][]): Delivery | undefined;
    /** See {@link Owner.conclude}. */
    conclude(driver: Driver, conclusion?: Conclusion): void;
    /** See {@link Owner.abort}. */
    abort(error: unknown): void;
}
