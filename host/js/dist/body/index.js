/** Holding whatever `fetch` takes as a body, so that it can be shown, edited and sent again. */
import { BytesBody, TextBody } from "./bytes.js";
import { FormBody } from "./form.js";
import { boundaryOf } from "./multipart.js";
import { StreamBody } from "./stream.js";
import { encode, tagOf, toBytes } from "./text.js";
/** Holds `content` as it is now, and adds to `headers` those that `fetch` would derive from it. */
export function toBody(content, headers) {
    if (content === undefined || content === null)
        return new TextBody(null);
    const boundary = () => boundaryOf(headers["content-type"]);
    const tag = typeof content === "string" ? "String" : tagOf(content);
    if (tag === "FormData") {
        const form = new FormBody(content);
        headers["content-type"] ??= form.type;
        return form;
    }
    if (tag === "Blob" || tag === "File") {
        const blob = content;
        if (blob.type)
            headers["content-type"] ??= blob.type;
        headers["content-length"] ??= String(blob.size);
        return new StreamBody(blob, boundary(), blob.size);
    }
    if (tag === "ArrayBuffer" || ArrayBuffer.isView(content)) {
        return new BytesBody(toBytes(content).slice(), boundary());
    }
    if (isStreamed(content)) {
        return new StreamBody(content, boundary(), Number(headers["content-length"]));
    }
    headers["content-type"] ??=
        tag === "URLSearchParams"
            ? "application/x-www-form-urlencoded;charset=UTF-8"
            : "text/plain;charset=UTF-8";
    const text = String(content);
    return boundary() === undefined ? new TextBody(text) : new BytesBody(encode(text), boundary());
}
function isStreamed(content) {
    if (typeof content !== "object" || content === null)
        return false;
    return "getReader" in content || Symbol.asyncIterator in content;
}
