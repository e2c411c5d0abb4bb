/** The inner `fetch`. */
export type Send = (url: string, init: RequestInit) => Promise<Response>;
/** A client's inner `fetch`, and what is known about it. */
export declare class Transport {
    #private;
    readonly send: Send;
    /** Whether it is Node's own, whose requests can be watched and stopped without a signal. */
    readonly isBuiltIn: boolean;
    /** Wraps nothing: `send` is called as it is. */
    constructor(send: Send);
    /**
     * What a request should wait for before it takes a pooled connection, if anything.
     *
     * A connection that the server closed while the event loop was blocked looks open until the loop
     * reads it. A request written to it is lost, with no proof that it was not processed.
     */
    readiness(): Promise<void> | undefined;
    /** Learns from a response. Only one that came over a network has a URL. */
    answered(response: Response): void;
}
