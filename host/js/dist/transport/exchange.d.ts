/** One attempt: a request, and the redirects that follow from it. */
import type { Clock } from "../clock.js";
import { Incoming } from "../incoming.js";
import type { Edited, Outgoing } from "../outgoing.js";
import { TransportError } from "./failure.js";
import type { Transport } from "./transport.js";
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
    constructor(transport: Transport, outgoing: Outgoing, request: Edited, clock: Clock);
    /** Whether there is proof that nothing has left yet. */
    get isUnsent(): boolean;
    /** The final response, or why there is none. It never rejects. */
    run(): Promise<Incoming | TransportError>;
    /**
     * How much longer the server is owed when `timeoutMs` is up. The time that a request spent in a
     * full pool, or behind a pause of this process, is not the server's.
     */
    owedMs(timeoutMs: number, wasPaused: boolean): number;
    /** Gives up on the response, and closes the request. */
    abandon(): TransportError;
}
