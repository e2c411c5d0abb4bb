import type { Flow, Inspection, Reply } from "./component.js";
import type { Waiter } from "./waiter.js";
/** A response whose body the policy may look into before the caller gets all of it. */
export declare class Incoming {
    #private;
    /** A response that the policy worded itself, to a request for `url`. */
    static worded({ status, body }: Reply, headers: [string, string][], url: string): Response;
    /** Leaves the body untouched until it is inspected. */
    constructor(response: Response);
    /** Reads one chunk, which `fetch` has already decompressed, and keeps it for the caller. */
    inspect(how: Inspection, waiter: Waiter): Promise<{
        text: string;
        flow: Flow;
    }>;
    /** The response with its whole body, and with `extra` headers set. */
    toResponse(extra: [string, string][]): Response;
    /** Lets go of the body, and so of the connection. */
    discard(): void;
}
