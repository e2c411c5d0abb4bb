/** Converting between text and bytes, as the policy expects it done. */
import { node } from "../platform.js";
/** A glimpse is all of a body up to this size, and {@link GLIMPSE_END} of each end beyond it. */
export const GLIMPSE_WHOLE = 16 << 10;
/** How many bytes of each end of a large body are glimpsed. */
export const GLIMPSE_END = 2 << 10;
const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
/** Text as UTF-8. */
export function encode(text) {
    return encoder.encode(text);
}
/** UTF-8 as text, with U+FFFD for what is invalid and any byte order mark kept. */
export function decode(bytes) {
    return decoder.decode(bytes);
}
/** How many bytes text has as UTF-8. */
export function byteLength(text) {
    return node ? Buffer.byteLength(text) : encode(text).length;
}
/** The glimpse of a large body, which begins with `start` and finishes with `end`. */
export function glimpseEnds(start, end) {
    return `${decode(start.subarray(0, GLIMPSE_END))}\0${decode(end.subarray(-GLIMPSE_END))}`;
}
/** A view of any binary data, or the encoding of a string. */
export function toBytes(data) {
    if (typeof data === "string")
        return encode(data);
    if (ArrayBuffer.isView(data))
        return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    if (tagOf(data) === "ArrayBuffer")
        return new Uint8Array(data);
    throw new TypeError("a body's chunks must be bytes or text");
}
/** A built-in's class name, which unlike `instanceof` holds across realms and copies of undici. */
export function tagOf(value) {
    return Object(value)[Symbol.toStringTag];
}
