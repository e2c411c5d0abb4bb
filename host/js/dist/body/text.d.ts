/** Converting between text and bytes, as the policy expects it done. */
/** Bytes that `fetch` and `Blob` accept. */
export type Bytes = Uint8Array<ArrayBuffer>;
/** A glimpse is all of a body up to this size, and {@link GLIMPSE_END} of each end beyond it. */
export declare const GLIMPSE_WHOLE: number;
/** How many bytes of each end of a large body are glimpsed. */
export declare const GLIMPSE_END: number;
/** Text as UTF-8. */
export declare function encode(text: string): Bytes;
/** UTF-8 as text, with U+FFFD for what is invalid and any byte order mark kept. */
export declare function decode(bytes: Uint8Array): string;
/** How many bytes text has as UTF-8. */
export declare function byteLength(text: string): number;
/** The glimpse of a large body, which begins with `start` and finishes with `end`. */
export declare function glimpseEnds(start: Uint8Array, end: Uint8Array): string;
/** A view of any binary data, or the encoding of a string. */
export declare function toBytes(data: unknown): Uint8Array;
/** A built-in's class name, which unlike `instanceof` holds across realms and copies of undici. */
export declare function tagOf(value: unknown): unknown;
