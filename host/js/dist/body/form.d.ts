/**
 * A `FormData`, encoded as text between references to its files.
 *
 * The platform's encoder gives only a stream, so every file would be read and held in memory.
 */
import { Body } from "./body.js";
/** Encodes the entries that `form` has now, as the HTML standard describes. */
export declare function encodeForm(form: FormData): {
    type: string;
    body: Body;
};
