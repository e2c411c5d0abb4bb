import type { Source } from "./body/source.js";
import { concat } from "./body/text.js";
import { runtime } from "./platform.js";

/** How far to read ahead of the caller. A body no larger than this ends even if nobody reads it. */
const READ_AHEAD_BYTES = 1 << 20;

/** What follows the last chunk: a clean end, an error, or the rest of a body, unwatched. */
type Sequel = { error: unknown } | { rest: Source | undefined };

/** The backstop for a larger body that the caller drops without cancelling it. */
const collected = new FinalizationRegistry<Delivery>((delivery) => delivery.drop(undefined));

/**
 * The body of a response that the caller has while its call goes on.
 *
 * It has a queue of its own, since a stream's would be emptied by an error, and since holding the
 * stream's controller would keep a dropped body from being collected.
 */
export class Delivery {
  readonly #signal: AbortSignal | undefined;
  readonly #onDrop: (reason: unknown) => void;
  #queue: Uint8Array[] = [];
  #queuedBytes = 0;
  #sequel: Sequel | undefined;
  #wakeReader: (() => void) | undefined;
  #wakeWriter: (() => void) | undefined;

  /** `onDrop` is told if the caller gives the body up. */
  constructor(signal: AbortSignal | undefined, onDrop: (reason: unknown) => void) {
    this.#signal = signal;
    this.#onDrop = onDrop;
  }

  /** Makes the stream that the caller reads. */
  open(): ReadableStream<Uint8Array> {
    const source: UnderlyingSource<Uint8Array> = {
      // As with `fetch`, the caller may bring a buffer of its own. Not every browser can do that.
      type: runtime === "browser" ? undefined : "bytes",
      pull: (controller) => this.#pull(controller),
      cancel: (reason) => this.drop(reason),
    };
    const stream = new ReadableStream(source, { highWaterMark: 0 });
    collected.register(stream, this);
    return stream;
  }

  /** Passes chunks on at once. */
  write(chunks: Uint8Array[]): void {
    for (const chunk of chunks) {
      this.#queue.push(chunk);
      this.#queuedBytes += chunk.length;
    }
    this.#wakeReader?.();
  }

  /** If the caller has fallen too far behind, a promise of its catching up. */
  backlog(): Promise<void> | undefined {
    if (this.#queuedBytes <= READ_AHEAD_BYTES) return undefined;
    return new Promise((resolve) => {
      this.#wakeWriter = resolve;
    });
  }

  /** Says what the reader gets after the chunks that have been written. */
  end(sequel: Sequel): void {
    this.#sequel ??= sequel;
    this.#wakeReader?.();
  }

  /** Gives the body up. */
  drop(reason: unknown): void {
    this.#queue = [];
    if (this.#sequel && "rest" in this.#sequel) this.#sequel.rest?.cancel(reason);
    this.#onDrop(reason);
  }

  async #pull(controller: ReadableStreamController<Uint8Array>): Promise<void> {
    while (this.#queuedBytes === 0) {
      const sequel = this.#sequel;
      if (!sequel) {
        await new Promise<void>((resolve) => {
          this.#wakeReader = resolve;
        });
      } else if ("error" in sequel) {
        throw sequel.error;
      } else {
        const chunk = await sequel.rest?.peek();
        if (!chunk) return close(controller);
        sequel.rest?.advance();
        this.write([chunk]);
      }
    }
    this.#signal?.throwIfAborted();
    // A byte stream takes over the buffer that it is given, so this must be a copy.
    const bytes = concat(this.#queue.splice(0));
    this.#queuedBytes = 0;
    this.#wakeWriter?.();
    controller.enqueue(bytes);
  }
}

function close(controller: ReadableStreamController<Uint8Array>): void {
  controller.close();
  if ("byobRequest" in controller) controller.byobRequest?.respond(0);
}
