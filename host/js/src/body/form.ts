/**
 * A `FormData`, encoded as text between references to its files.
 *
 * The platform's encoder gives only a stream, so every file would be read and held in memory.
 */

import type { Span, Splice } from "../component.js";
import { Body, interleave } from "./body.js";
import { occurrences } from "./bytes.js";
import { type Bytes, decode, encode } from "./text.js";

/** Encoded text, or a file that has not been loaded. */
type Piece = Bytes | Blob;

/** Encodes the entries that `form` has now, as the HTML standard describes. */
export function encodeForm(form: FormData): { type: string; body: Body } {
  const boundary = `----reprise${crypto.getRandomValues(new BigUint64Array(2)).join("")}`;
  const pieces: Piece[] = [];
  let text = "";
  for (const [name, value] of form) {
    text += `--${boundary}\r\nContent-Disposition: form-data; name=${quote(crlf(name))}`;
    if (typeof value === "string") {
      text += `\r\n\r\n${crlf(value)}\r\n`;
    } else {
      const type = value.type || "application/octet-stream";
      text += `; filename=${quote(value.name ?? "blob")}\r\nContent-Type: ${type}\r\n\r\n`;
      pieces.push(encode(text), value);
      text = "\r\n";
    }
  }
  pieces.push(encode(`${text}--${boundary}--\r\n`));
  return { type: `multipart/form-data; boundary=${boundary}`, body: new FormBody(pieces) };
}

class FormBody extends Body {
  override size = 0;
  readonly #pieces: { at: number; piece: Piece }[] = [];

  constructor(pieces: Piece[]) {
    super();
    for (const piece of pieces) {
      this.#pieces.push({ at: this.size, piece });
      this.size += sizeOf(piece);
    }
  }

  override smallText(): string {
    return this.#pieces.length === 1 ? super.smallText() : "";
  }

  override *search(text: string): Iterable<number> {
    const needle = encode(text);
    for (const { at, piece } of this.#pieces) {
      if (isText(piece)) for (const offset of occurrences(piece, needle)) yield at + offset;
    }
  }

  override read({ start, end }: Span): string {
    const [first] = this.#slice(start, end);
    return first && isText(first) ? decode(first) : "";
  }

  override spliced(splices: Splice[]): Body {
    const keep = (start: number, end = this.size): Piece[] => [...this.#slice(start, end)];
    return new FormBody(interleave(splices, keep, (text) => [encode(text)]).flat());
  }

  override payload(): Blob {
    return new Blob(this.#pieces.map(({ piece }) => piece));
  }

  *#slice(start: number, end: number): Generator<Piece> {
    for (const { at, piece } of this.#pieces) {
      const [from, to] = [Math.max(start - at, 0), Math.min(end - at, sizeOf(piece))];
      if (from < to) yield isText(piece) ? piece.subarray(from, to) : piece.slice(from, to);
    }
  }
}

function isText(piece: Piece): piece is Bytes {
  return ArrayBuffer.isView(piece);
}

function sizeOf(piece: Piece): number {
  return isText(piece) ? piece.length : piece.size;
}

function crlf(text: string): string {
  return text.replace(/\r\n?|\n/g, "\r\n");
}

function quote(text: string): string {
  return `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
}
