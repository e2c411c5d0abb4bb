import { BytesBody } from "./bytes.js";
import { Source, type Streamed } from "./source.js";

/** A body that arrives over time, and is held as it does. */
export class StreamBody extends BytesBody {
  /** What has yet to be read. Gone once it has ended, or has been handed to `fetch`. */
  #rest: Source | undefined;
  /** The same content in a form that can be sent again without a copy. */
  readonly #blob: Blob | undefined;
  readonly #declared: number;
  #isComplete = false;
  /** Changes on a pause, which tells the running `collect` to stop. */
  #round = 0;

  /** `declared` is the `Content-Length`, or `NaN`. */
  constructor(content: Streamed | Blob, declared: number) {
    super(new Uint8Array(0));
    this.#blob = "stream" in content ? content : undefined;
    this.#rest = new Source("stream" in content ? content.stream() : content);
    this.#declared = declared;
  }

  override get isComplete(): boolean {
    return this.#isComplete;
  }

  override async collect(maxBytes: number): Promise<void> {
    const round = this.#round;
    while (this.#rest && !this.#isComplete && this.size <= maxBytes) {
      const chunk = await this.#rest.peek();
      if (round !== this.#round) return;
      this.#rest?.advance();
      if (chunk) this.#append(chunk);
      else this.#rest = undefined;
      this.#isComplete = !chunk || this.size === this.#declared;
    }
  }

  override pause(): void {
    this.#round += 1;
  }

  override payload(): BodyInit {
    const rest = this.#rest;
    if (this.#blob || this.#isComplete || !rest) return this.#blob ?? this.bytes;
    this.#rest = undefined;
    return rest.toStream(this.size > 0 ? [this.bytes] : []);
  }

  override release(): void {
    this.#rest?.cancel();
    this.#rest = undefined;
  }

  /** Copies the chunk, since its producer may use the buffer again. */
  #append(chunk: Uint8Array): void {
    const size = this.size + chunk.length;
    let { buffer } = this.bytes;
    if (size > buffer.byteLength) {
      buffer = new ArrayBuffer(size * 2);
      new Uint8Array(buffer).set(this.bytes);
    }
    this.bytes = new Uint8Array(buffer, 0, size);
    this.bytes.set(chunk, size - chunk.length);
  }
}
