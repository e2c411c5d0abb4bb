/** Bodies that are one run of bytes in memory. */

import type { Span, Splice } from "../component.js";
import { Body, interleave } from "./body.js";
import { type Bytes, byteLength, concat, decode, encode } from "./text.js";

/** Bytes that nothing else can change. */
export class BytesBody extends Body {
  protected bytes: Bytes;

  /** Takes over `bytes`. */
  constructor(bytes: Bytes) {
    super();
    this.bytes = bytes;
  }

  override get size(): number {
    return this.bytes.length;
  }

  override search(text: string): Iterable<number> {
    return occurrences(this.bytes, encode(text));
  }

  override read({ start, end }: Span): string {
    return decode(this.bytes.subarray(start, end));
  }

  override spliced(splices: Splice[]): Body {
    const pieces = interleave(splices, (start, end) => this.bytes.subarray(start, end), encode);
    return new BytesBody(concat(pieces));
  }

  override payload(): BodyInit {
    return this.bytes;
  }
}

/** A string, or no body. This is the usual case, and it is seldom encoded here. */
export class TextBody extends Body {
  override readonly size: number;
  readonly #text: string;
  readonly #isAbsent: boolean;
  #bytes: BytesBody | undefined;

  /** `null` is no body, which `fetch` tells from an empty one. */
  constructor(text: string | null) {
    super();
    this.#text = text ?? "";
    this.#isAbsent = text === null;
    this.size = text ? byteLength(text) : 0;
  }

  override *search(text: string): Iterable<number> {
    let [counted, offset] = [0, 0];
    for (let at = this.#text.indexOf(text); at >= 0 && text; ) {
      offset += this.#isAscii() ? at - counted : byteLength(this.#text.slice(counted, at));
      counted = at;
      yield offset;
      at = this.#text.indexOf(text, at + text.length);
    }
  }

  override read({ start, end }: Span): string {
    if (start === 0 && end >= this.size) return this.#text;
    return this.#isAscii() ? this.#text.slice(start, end) : this.#encoded().read({ start, end });
  }

  override spliced(splices: Splice[]): Body {
    // Splices fall between characters, so the pieces are text.
    const keep = (start: number, end = this.size): string => this.read({ start, end });
    return new TextBody(interleave(splices, keep, String).join(""));
  }

  override payload(): BodyInit | null {
    return this.#isAbsent ? null : (this.#bytes?.payload() ?? this.#text);
  }

  /** Whether an offset in bytes is also an index into the string. */
  #isAscii(): boolean {
    return this.size === this.#text.length;
  }

  #encoded(): BytesBody {
    this.#bytes ??= new BytesBody(encode(this.#text));
    return this.#bytes;
  }
}

/** Horspool's search, which skips through a large file. Typed arrays have no search for a run. */
export function* occurrences(haystack: Uint8Array, needle: Uint8Array): Generator<number> {
  const last = needle.length - 1;
  if (last < 0) return;
  const skips = new Uint32Array(256).fill(needle.length);
  needle.subarray(0, last).forEach((byte, index) => {
    skips[byte] = last - index;
  });
  const find = (from: number): number => {
    for (let at = from; at + last < haystack.length; at += skips[haystack[at + last] ?? 0] ?? 1) {
      let index = last;
      while (index >= 0 && haystack[at + index] === needle[index]) index -= 1;
      if (index < 0) return at;
    }
    return -1;
  };
  for (let at = find(0); at >= 0; at = find(at + needle.length)) yield at;
}
