/** One attempt: a request, and the redirects that follow from it. */
import { TransportError } from "./failure.js";
import type { Outgoing } from "./outgoing.js";
/** The inner `fetch`. */
export type Send = (url: string, init: RequestInit) => Promise<Response>;
/**
 * An attempt under way.
 *
 * It follows redirects itself, because behind an automatic one a request that was processed can
 * fail as if it had never left.
 */
export declare class Exchange {
    #private;
    /** Whether a server may have acted on the request, and then sent it elsewhere. */
    wasRedirected: boolean;
    /** Nothing is sent until {@link run}. */
    constructor(send: Send, outgoing: Outgoing);
    /** The final response, or why there is none. It never rejects. */
    run(): Promise<Response | TransportError>;
    /** Gives up on a response that has not come in time. */
    abandon(): TransportError;
}
