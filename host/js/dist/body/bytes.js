/** Bodies that are one run of bytes in memory. */
import { Body } from "./body.js";
import { splitMultipart } from "./multipart.js";
import { byteLength, decode, encode, GLIMPSE_END, GLIMPSE_WHOLE, glimpseEnds, } from "./text.js";
/** Bytes that nothing else can change. */
export class BytesBody extends Body {
    bytes;
    #boundary;
    /** Takes over `bytes`. There is a boundary if they are `multipart/*`. */
    constructor(bytes, boundary) {
        super();
        this.bytes = bytes;
        this.#boundary = boundary;
    }
    get size() {
        return this.bytes.length;
    }
    glimpse() {
        if (this.#boundary !== undefined)
            return "";
        return this.size > GLIMPSE_WHOLE ? glimpseEnds(this.bytes, this.bytes) : decode(this.bytes);
    }
    parts(maxBytes) {
        if (this.#boundary !== undefined)
            return splitMultipart(this.bytes, this.#boundary, maxBytes);
        return [{ offset: 0, size: this.size, text: decode(this.bytes.subarray(0, maxBytes)) }];
    }
    splice(splices) {
        this.bytes = spliced(this.bytes, splices);
    }
    payload() {
        return this.bytes;
    }
}
/** A string, or no body. This is the usual case, and it is seldom encoded here. */
export class TextBody extends Body {
    size;
    #text;
    /** `null` is no body, which `fetch` tells from an empty one. */
    constructor(text) {
        super();
        this.#text = text;
        this.size = text ? byteLength(text) : 0;
    }
    glimpse() {
        const text = this.#text ?? "";
        if (this.size <= GLIMPSE_WHOLE)
            return text;
        // One more, so that a surrogate pair that the slice splits lies outside the glimpse.
        const length = GLIMPSE_END + 1;
        return glimpseEnds(encode(text.slice(0, length)), encode(text.slice(-length)));
    }
    parts(maxBytes) {
        const whole = this.#text ?? "";
        const text = this.size > maxBytes ? decode(encode(whole).subarray(0, maxBytes)) : whole;
        return [{ offset: 0, size: this.size, text }];
    }
    splice(splices) {
        const text = this.#text ?? "";
        const isAscii = this.size === text.length;
        this.#text = isAscii
            ? interleave(splices, (start, end) => text.slice(start, end)).join("")
            : decode(spliced(encode(text), splices));
        this.size = byteLength(this.#text);
    }
    payload() {
        return this.#text;
    }
}
/** The pieces of a spliced body: what `slice` gives for each stretch that is kept, and new text. */
export function interleave(splices, slice) {
    const pieces = [];
    let next = 0;
    for (const { start, end, text } of splices) {
        pieces.push(slice(next, start), text);
        next = end;
    }
    pieces.push(slice(next));
    return pieces;
}
/** A copy of `bytes`, with the splices applied. */
export function spliced(bytes, splices) {
    const pieces = interleave(splices, (start, end) => bytes.subarray(start, end)).map((piece) => typeof piece === "string" ? encode(piece) : piece);
    const result = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
    let offset = 0;
    for (const piece of pieces) {
        result.set(piece, offset);
        offset += piece.length;
    }
    return result;
}
