/** Converting between text and bytes, as the policy expects it done. */

import { node } from "../platform.js";

/** Bytes that `fetch` and `Blob` accept. */
export type Bytes = Uint8Array<ArrayBuffer>;

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** Text as UTF-8. */
export function encode(text: string): Bytes {
  return encoder.encode(text);
}

/** UTF-8 as text, with U+FFFD for what is invalid and any byte order mark kept. */
export function decode(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

/** How many bytes text has as UTF-8. */
export function byteLength(text: string): number {
  return node ? Buffer.byteLength(text) : encode(text).length;
}

/** A copy of these chunks, one after another. */
export function concat(chunks: Uint8Array[]): Bytes {
  const result = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    result.set(chunk, offset);
    offset += chunk.length;
  }
  return result;
}

/** A view of any binary data, or the encoding of a string. */
export function toBytes(data: unknown): Uint8Array {
  if (typeof data === "string") return encode(data);
  if (ArrayBuffer.isView(data))
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (tagOf(data) === "ArrayBuffer") return new Uint8Array(data as ArrayBuffer);
  throw new TypeError("a body's chunks must be bytes or text");
}

/** A built-in's class name, which unlike `instanceof` holds across realms and copies of undici. */
export function tagOf(value: unknown): unknown {
  return Object(value)[Symbol.toStringTag];
}
