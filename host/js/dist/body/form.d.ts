import type { Part, Splice } from "../component.js";
import { Body } from "./body.js";
/**
 * A `FormData`, encoded as text between references to its files.
 *
 * The platform's encoder gives only a stream, so every file would be read and held in memory.
 */
export declare class FormBody extends Body {
    #private;
    /** The `Content-Type` to send it with. */
    readonly type: string;
    /** Encodes the entries that `form` has now, as the HTML standard describes. */
    constructor(form: FormData);
    get size(): number;
    glimpse(): string;
    parts(maxBytes: number): Part[];
    splice(splices: Splice[]): void;
    payload(): Blob;
}
