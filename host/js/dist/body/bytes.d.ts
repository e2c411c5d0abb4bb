/** Bodies that are one run of bytes in memory. */
import type { Part, Splice } from "../component.js";
import { Body } from "./body.js";
import { type Bytes } from "./text.js";
/** Bytes that nothing else can change. */
export declare class BytesBody extends Body {
    #private;
    protected bytes: Bytes;
    /** Takes over `bytes`. There is a boundary if they are `multipart/*`. */
    constructor(bytes: Bytes, boundary: string | undefined);
    get size(): number;
    glimpse(): string;
    parts(maxBytes: number): Part[];
    splice(splices: Splice[]): void;
    payload(): BodyInit;
}
/** A string, or no body. This is the usual case, and it is seldom encoded here. */
export declare class TextBody extends Body {
    #private;
    size: number;
    /** `null` is no body, which `fetch` tells from an empty one. */
    constructor(text: string | null);
    glimpse(): string;
    parts(maxBytes: number): Part[];
    splice(splices: Splice[]): void;
    payload(): string | null;
}
/** The pieces of a spliced body: what `slice` gives for each stretch that is kept, and new text. */
export declare function interleave<T>(splices: Splice[], slice: (start: number, end?: number) => T): (T | string)[];
/** A copy of `bytes`, with the splices applied. */
export declare function spliced(bytes: Bytes, splices: Splice[]): Bytes;
