import { toBytes } from "./text.js";
/** A stream that is read a chunk at a time, where giving up on a read loses nothing. */
export class Source {
    #read;
    #cancel;
    #next;
    /** Locks the stream. */
    constructor(stream) {
        if ("getReader" in stream) {
            const reader = stream.getReader();
            this.#read = () => reader.read();
            this.#cancel = (reason) => reader.cancel(reason);
        }
        else {
            const iterator = stream[Symbol.asyncIterator]();
            this.#read = async () => iterator.next();
            // A Node stream's iterator would not return until its pending read had.
            const { destroy } = stream;
            this.#cancel = () => (destroy ? destroy.call(stream) : iterator.return?.());
        }
    }
    /** The next chunk, or `null` at the end. It is the same one until {@link advance}. */
    peek() {
        this.#next ??= this.#read().then(({ done, value }) => (done ? null : toBytes(value)));
        return this.#next;
    }
    /** Moves past the chunk that {@link peek} gave. */
    advance() {
        this.#next = undefined;
    }
    /** Tells the producer that no more is wanted. */
    cancel(reason) {
        // A stream that has failed rejects this, and nobody is left to tell.
        Promise.resolve(this.#cancel(reason)).catch(() => { });
    }
    /** A stream of the chunks `before`, and then of the rest of this one. */
    toStream(before) {
        const pull = async (controller) => {
            let chunk = before.shift();
            if (!chunk) {
                chunk = await this.peek();
                this.advance();
            }
            if (chunk)
                controller.enqueue(chunk);
            else
                controller.close();
        };
        // With no read-ahead, a failure cannot overtake the chunks that came before it.
        return new ReadableStream({ pull, cancel: (why) => this.cancel(why) }, { highWaterMark: 0 });
    }
}
