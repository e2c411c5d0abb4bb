import { toBytes } from "./text.js";

/** A web stream, a Node stream or any other async iterable of bytes. */
export type Streamed = ReadableStream<unknown> | AsyncIterable<unknown>;

/** A stream that is read a chunk at a time, where giving up on a read loses nothing. */
export class Source {
  readonly #read: () => Promise<{ done?: boolean; value?: unknown }>;
  readonly #cancel: (reason: unknown) => unknown;
  #next: Promise<Uint8Array | null> | undefined;

  /** Locks the stream. */
  constructor(stream: Streamed) {
    if ("getReader" in stream) {
      const reader = stream.getReader();
      this.#read = () => reader.read();
      this.#cancel = (reason) => reader.cancel(reason);
    } else {
      const iterator = stream[Symbol.asyncIterator]();
      this.#read = async () => iterator.next();
      // A Node stream's iterator would not return until its pending read had.
      const { destroy } = stream as { destroy?: () => void };
      this.#cancel = () => (destroy ? destroy.call(stream) : iterator.return?.());
    }
  }

  /** The next chunk, or `null` at the end. It is the same one until {@link advance}. */
  peek(): Promise<Uint8Array | null> {
    this.#next ??= this.#read().then(({ done, value }) => (done ? null : toBytes(value)));
    return this.#next;
  }

  /** Moves past the chunk that {@link peek} gave. */
  advance(): void {
    this.#next = undefined;
  }

  /** Tells the producer that no more is wanted. */
  cancel(reason?: unknown): void {
    // A stream that has failed rejects this, and nobody is left to tell.
    Promise.resolve(this.#cancel(reason)).catch(() => {});
  }

  /** A stream of the chunks `before`, and then of the rest of this one. */
  toStream(before: Uint8Array[]): ReadableStream<Uint8Array> {
    const pull = async (controller: ReadableStreamDefaultController): Promise<void> => {
      let chunk: Uint8Array | null | undefined = before.shift();
      if (!chunk) {
        chunk = await this.peek();
        this.advance();
      }
      if (chunk) controller.enqueue(chunk);
      else controller.close();
    };
    // With no read-ahead, a failure cannot overtake the chunks that came before it.
    return new ReadableStream({ pull, cancel: (why) => this.cancel(why) }, { highWaterMark: 0 });
  }
}
