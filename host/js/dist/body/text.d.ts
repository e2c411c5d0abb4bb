/** Converting between text and bytes, as the policy expects it done. */
/** Bytes that `fetch` and `Blob` accept. */
export type Bytes = Uint8Array<ArrayBuffer>;
/** Text as UTF-8. */
export declare function encode(text: string): Bytes;
/** UTF-8 as text, with U+FFFD for what is invalid and any byte order mark kept. */
export declare function decode(bytes: Uint8Array): string;
/** How many bytes text has as UTF-8. */
export declare function byteLength(text: string): number;
/** A copy of these chunks, one after another. */
export declare function concat(chunks: Uint8Array[]): Bytes;
/** A view of any binary data, or the encoding of a string. */
export declare function toBytes(data: unknown): Uint8Array;
/** A built-in's class name, which unlike `instanceof` holds across realms and copies of undici. */
export declare function tagOf(value: unknown): unknown;
