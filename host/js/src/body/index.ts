/** Holding whatever `fetch` takes as a body, so that it can be shown, edited and sent again. */

import type { Body } from "./body.js";
import { BytesBody, TextBody } from "./bytes.js";
import { encodeForm } from "./form.js";
import type { Streamed } from "./source.js";
import { StreamBody } from "./stream.js";
import { tagOf, toBytes } from "./text.js";

export type { Body };

/** Holds `content` as it is now, and adds to `headers` those that `fetch` would derive from it. */
export function toBody(content: unknown, headers: Record<string, string>): Body {
  if (content === undefined || content === null) return new TextBody(null);
  const tag = typeof content === "string" ? "String" : tagOf(content);

  if (tag === "FormData") {
    const { type, body } = encodeForm(content as FormData);
    headers["content-type"] ??= type;
    return body;
  }
  if (tag === "Blob" || tag === "File") {
    const blob = content as Blob;
    if (blob.type) headers["content-type"] ??= blob.type;
    headers["content-length"] ??= String(blob.size);
    return new StreamBody(blob, blob.size);
  }
  if (tag === "ArrayBuffer" || ArrayBuffer.isView(content)) {
    return new BytesBody(new Uint8Array(toBytes(content)));
  }
  if (isStreamed(content)) {
    return new StreamBody(content, Number(headers["content-length"]));
  }
  headers["content-type"] ??=
    tag === "URLSearchParams"
      ? "application/x-www-form-urlencoded;charset=UTF-8"
      : "text/plain;charset=UTF-8";
  return new TextBody(String(content));
}

function isStreamed(content: unknown): content is Streamed {
  if (typeof content !== "object" || content === null) return false;
  return "getReader" in content || Symbol.asyncIterator in content;
}
