import { Source } from "./body/source.js";
import { concat, decode } from "./body/text.js";
import type { Flow } from "./component.js";
import { restyle } from "./response.js";
import type { Waiter } from "./waiter.js";

/** The most bytes to show at once. Each may grow to three as text, of which `relay` takes 1 MiB. */
const MAX_STRETCH_BYTES = 256 << 10;

/** A stretch of a response body. */
export interface Stretch {
  /** Absent if the wait brought nothing, or the body is over. */
  bytes?: Uint8Array;
  flow: Flow;
}

/** A response whose body the policy may look into, before and after the caller gets it. */
export class Incoming {
  readonly response: Response;
  /** What reading the body threw. */
  error: unknown;
  /** A copy of the whole body, if it came with the head and has not been shown yet. */
  #copy: Uint8Array | undefined;
  /** What has been read, and not handed on. */
  #kept: Uint8Array[] = [];
  /** What is left of a chunk that was too large to show at once. It has been kept already. */
  #unshown: Uint8Array | undefined;
  #source: Source | undefined;
  #decoder: TextDecoder | undefined;
  #hasEnded = false;

  /** Leaves the body untouched until it is inspected, or altogether if there is a `copy` of it. */
  constructor(response: Response, copy: Uint8Array | undefined) {
    this.response = response;
    this.#copy = copy && copy.length <= MAX_STRETCH_BYTES ? copy : undefined;
  }

  /** The headers, as the policy takes them. */
  headerLines(): string {
    let lines = "";
    for (const [name, value] of this.response.headers) lines += `${name}: ${value}\n`;
    return lines;
  }

  /** Whether all of the body is in memory. */
  get isWhole(): boolean {
    return this.#hasEnded || this.#copy !== undefined;
  }

  /** The whole body's text, once, if that can be had without reading the response. */
  takeWholeText(): string | undefined {
    const copy = this.#copy;
    if (!copy) return undefined;
    this.#copy = undefined;
    this.#kept = [copy];
    this.#hasEnded = true;
    return decode(copy);
  }

  /** Reads a chunk, which `fetch` has decompressed, and keeps it. It waits at most `ms`. */
  async read(waiter: Waiter, ms: number): Promise<Stretch> {
    let bytes = this.#unshown;
    if (!bytes) {
      const source = this.source();
      let chunk: Uint8Array | null | undefined;
      try {
        chunk = source ? await waiter.within(ms, source.peek()) : null;
      } catch (error) {
        this.error = error;
        return { flow: "broken" };
      }
      this.#hasEnded = chunk === null;
      if (!chunk) return { flow: this.#hasEnded ? "ended" : "open" };
      source?.advance();
      this.#kept.push(chunk);
      bytes = chunk;
    }
    const isLarge = bytes.length > MAX_STRETCH_BYTES;
    this.#unshown = isLarge ? bytes.subarray(MAX_STRETCH_BYTES) : undefined;
    return { bytes: isLarge ? bytes.subarray(0, MAX_STRETCH_BYTES) : bytes, flow: "open" };
  }

  /** The text of the next stretch. A character that it cuts short waits for the one after. */
  textOf({ bytes, flow }: Stretch): string {
    this.#decoder ??= new TextDecoder("utf-8", { ignoreBOM: true });
    return this.#decoder.decode(bytes, { stream: flow === "open" });
  }

  /** Hands on what has been read. */
  takeKept(): Uint8Array[] {
    return this.#kept.splice(0);
  }

  /** What has not been read, unless nothing is left. */
  source(): Source | undefined {
    if (this.#hasEnded) return undefined;
    if (!this.#source && this.response.body) this.#source = new Source(this.response.body);
    return this.#source;
  }

  /** The response with `extra` headers set, and with `body`, by default the whole of its own. */
  toResponse(extra: [string, string][], body = this.#wholeBody()): Response {
    if (!body && extra.length === 0) return this.response;
    const copy = restyle(this.response, { body });
    for (const [name, value] of extra) copy.headers.set(name, value);
    return copy;
  }

  /** Lets go of the body, and so of the connection. */
  discard(): void {
    this.source()?.cancel();
  }

  #wholeBody(): BodyInit | undefined {
    if (!this.#source) return undefined;
    return this.#hasEnded ? concat(this.takeKept()) : this.#source.toStream(this.takeKept());
  }
}
