import type { Settings } from "../component.js";
import type { Outgoing } from "../outgoing.js";
/** The inner `fetch`. */
export type Send = (url: string, init: RequestInit) => Promise<Response>;
/** A client's inner `fetch`, and what is known about it. */
export declare class Transport {
    #private;
    readonly send: Send;
    /** Whether it is Node's own, whose requests can be watched and stopped without a signal. */
    readonly isBuiltIn: boolean;
    /** `settings` are those of the client. */
    constructor(send: Send, settings: Settings);
    /**
     * What a request should wait for before it takes a pooled connection, if anything.
     *
     * A connection that the server closed while the event loop was blocked looks open until the loop
     * reads it. A request written to it is lost, with no proof that it was not processed.
     */
    readiness(): Promise<void> | undefined;
    /** Keeps the runtime from resending, on its own, a request that must not be repeated. */
    secure(init: RequestInit, outgoing: Outgoing): void;
    /**
     * Learns from the response to a request that started at `startedAt`, by `performance.now`. Sockets
     * have been read since then, though other work may have blocked the loop after that.
     */
    answered(response: Response, startedAt: number): void;
}
