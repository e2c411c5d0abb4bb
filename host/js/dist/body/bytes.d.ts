/** Bodies that are one run of bytes in memory. */
import type { Span, Splice } from "../component.js";
import { Body } from "./body.js";
import { type Bytes } from "./text.js";
/** Bytes that nothing else can change. */
export declare class BytesBody extends Body {
    protected bytes: Bytes;
    /** Takes over `bytes`. */
    constructor(bytes: Bytes);
    get size(): number;
    search(text: string): Iterable<number>;
    read({ start, end }: Span): string;
    spliced(splices: Splice[]): Body;
    payload(): BodyInit;
}
/** A string, or no body. This is the usual case, and it is seldom encoded here. */
export declare class TextBody extends Body {
    #private;
    readonly size: number;
    /** `null` is no body, which `fetch` tells from an empty one. */
    constructor(text: string | null);
    search(text: string): Iterable<number>;
    read({ start, end }: Span): string;
    spliced(splices: Splice[]): Body;
    payload(): BodyInit | null;
}
/** Horspool's search, which skips through a large file. Typed arrays have no search for a run. */
export declare function occurrences(haystack: Uint8Array, needle: Uint8Array): Generator<number>;
