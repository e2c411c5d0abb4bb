import type { Source } from "./body/source.js";
/** What follows the last chunk: a clean end, an error, or the rest of a body, unwatched. */
type Sequel = {
    error: unknown;
} | {
    rest: Source | undefined;
};
/**
 * The body of a response that the caller has while its call goes on.
 *
 * It has a queue of its own, since a stream's would be emptied by an error, and since holding the
 * stream's controller would keep a dropped body from being collected.
 */
export declare class Delivery {
    #private;
    /** `onDrop` is told if the caller gives the body up. */
    constructor(signal: AbortSignal | undefined, onDrop: (reason: unknown) => void);
    /** Makes the stream that the caller reads. */
    open(): ReadableStream<Uint8Array>;
    /** Passes chunks on at once. */
    write(chunks: Uint8Array[]): void;
    /** If the caller has fallen too far behind, a promise of its catching up. */
    backlog(): Promise<void> | undefined;
    /** Says what the reader gets after the chunks that have been written. */
    end(sequel: Sequel): void;
    /** Gives the body up. */
    drop(reason: unknown): void;
}
export {};
