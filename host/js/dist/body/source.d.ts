/** A web stream, a Node stream or any other async iterable of bytes. */
export type Streamed = ReadableStream<unknown> | AsyncIterable<unknown>;
/** A stream that is read a chunk at a time, where giving up on a read loses nothing. */
export declare class Source {
    #private;
    /** Locks the stream. */
    constructor(stream: Streamed);
    /** The next chunk, or `null` at the end. It is the same one until {@link advance}. */
    peek(): Promise<Uint8Array | null>;
    /** Moves past the chunk that {@link peek} gave. */
    advance(): void;
    /** Tells the producer that no more is wanted. */
    cancel(reason?: unknown): void;
    /** A stream of the chunks `before`, and then of the rest of this one. */
    toStream(before: Uint8Array[]): ReadableStream<Uint8Array>;
}
