import { Source } from "./body/source.js";
import type { Flow } from "./component.js";
import type { Waiter } from "./waiter.js";
/** A stretch of a response body. */
export interface Stretch {
    /** Absent if the wait brought nothing, or the body is over. */
    bytes?: Uint8Array;
    flow: Flow;
}
/** A response whose body the policy may look into, before and after the caller gets it. */
export declare class Incoming {
    #private;
    readonly response: Response;
    /** What reading the body threw. */
    error: unknown;
    /** Leaves the body untouched until it is inspected, or altogether if there is a `copy` of it. */
    constructor(response: Response, copy: Uint8Array | undefined);
    /** The headers, as the policy takes them. */
    headerLines(): string;
    /** Whether all of the body is in memory. */
    get isWhole(): boolean;
    /** The whole body's text, once, if that can be had without reading the response. */
    takeWholeText(): string | undefined;
    /** Reads a chunk, which `fetch` has decompressed, and keeps it. It waits at most `ms`. */
    read(waiter: Waiter, ms: number): Promise<Stretch>;
    /** The text of the next stretch. A character that it cuts short waits for the one after. */
    textOf({ bytes, flow }: Stretch): string;
    /** Hands on what has been read. */
    takeKept(): Uint8Array[];
    /** What has not been read, unless nothing is left. */
    source(): Source | undefined;
    /** The response with `extra` headers set, and with `body`, by default the whole of its own. */
    toResponse(extra: [string, string][], body?: BodyInit | undefined): Response;
    /** Lets go of the body, and so of the connection. */
    discard(): void;
}
