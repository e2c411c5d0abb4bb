/** Finding the parts of a multipart body that is already encoded. */

import type { Part } from "../component.js";
import { decode, encode } from "./text.js";

const BLANK_LINE = encode("\r\n\r\n");

/** The boundary of a `multipart/*` type, which is empty if it names none. */
export function boundaryOf(contentType: string | undefined): string | undefined {
  if (!contentType || !/^\s*multipart\//i.test(contentType)) return undefined;
  const match = /;\s*boundary=(?:"([^"]*)"|([^\s;]*))/i.exec(contentType);
  return match?.[1] ?? match?.[2] ?? "";
}

/** Each whole part, with at most `maxBytes` of its text. Of a file, only the headers are shown. */
export function splitMultipart(body: Uint8Array, boundary: string, maxBytes: number): Part[] {
  const delimiter = encode(`\r\n--${boundary}`);
  const opensAtOnce = delimiter.subarray(2).every((byte, index) => body[index] === byte);
  const parts: Part[] = [];
  let offset = opensAtOnce ? 0 : undefined;
  for (const found of occurrences(body, delimiter)) {
    const end = found + 2;
    if (offset !== undefined) {
      const bytes = body.subarray(offset, end);
      const [blank = bytes.length] = occurrences(bytes, BLANK_LINE);
      const head = bytes.subarray(0, blank + BLANK_LINE.length);
      const shown = /;\s*filename/i.test(decode(head.subarray(0, maxBytes))) ? head : bytes;
      parts.push({ offset, size: bytes.length, text: decode(shown.subarray(0, maxBytes)) });
    }
    offset = end;
  }
  return parts;
}

/** Horspool's search, which skips through a large file. Typed arrays have no search for a run. */
function* occurrences(haystack: Uint8Array, needle: Uint8Array): Generator<number> {
  const last = needle.length - 1;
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
