/** Finding the parts of a multipart body that is already encoded. */
import type { Part } from "../component.js";
/** The boundary of a `multipart/*` type, which is empty if it names none. */
export declare function boundaryOf(contentType: string | undefined): string | undefined;
/** Each whole part, with at most `maxBytes` of its text. Of a file, only the headers are shown. */
export declare function splitMultipart(body: Uint8Array, boundary: string, maxBytes: number): Part[];
