/** One call: doing what the policy says, until it says that the call is over. */
import type { Event } from "./component.js";
import { type Engine } from "./engine.js";
import type { Outgoing } from "./outgoing.js";
import { type Send } from "./transport.js";
/** What the calls of one `createFetch` have in common. */
export interface Client {
    engine: Engine;
    fetch: Send;
    onEvent: ((event: Event) => void) | undefined;
}
/** A request on its way through the policy. */
export declare class Call {
    #private;
    /** Nothing happens until {@link run}. */
    constructor(client: Client, outgoing: Outgoing);
    /** Takes the call's place in line before it returns, and then sees the call through. */
    run(): Promise<Response>;
}
