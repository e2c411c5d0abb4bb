import { Body } from "./body.js";
import { spliced } from "./bytes.js";
import { splitMultipart } from "./multipart.js";
import { byteLength, encode } from "./text.js";
/**
 * A `FormData`, encoded as text between references to its files.
 *
 * The platform's encoder gives only a stream, so every file would be read and held in memory.
 */
export class FormBody extends Body {
    /** The `Content-Type` to send it with. */
    type;
    #boundary;
    /** The encoding, with the content of each file left out. */
    #text;
    /** The files, each with the offset in that text at which it belongs. */
    #files = [];
    /** Encodes the entries that `form` has now, as the HTML standard describes. */
    constructor(form) {
        super();
        this.#boundary = `----reprise${crypto.getRandomValues(new BigUint64Array(2)).join("")}`;
        this.type = `multipart/form-data; boundary=${this.#boundary}`;
        let text = "";
        let size = 0;
        const write = (more) => {
            text += more;
            size += byteLength(more);
        };
        for (const [name, value] of form) {
            write(`--${this.#boundary}\r\nContent-Disposition: form-data; name=${quote(crlf(name))}`);
            if (typeof value === "string") {
                write(`\r\n\r\n${crlf(value)}`);
            }
            else {
                const type = value.type || "application/octet-stream";
                write(`; filename=${quote(value.name)}\r\nContent-Type: ${type}\r\n\r\n`);
                this.#files.push({ at: size, file: value });
            }
            write("\r\n");
        }
        this.#text = encode(`${text}--${this.#boundary}--\r\n`);
    }
    get size() {
        return this.#withFiles(this.#text.length);
    }
    glimpse() {
        return "";
    }
    parts(maxBytes) {
        return splitMultipart(this.#text, this.#boundary, maxBytes).map(({ offset, size, text }) => {
            const start = this.#withFiles(offset);
            return { offset: start, size: this.#withFiles(offset + size) - start, text };
        });
    }
    splice(splices) {
        const inText = splices.map(({ start, end, text }) => {
            return { start: this.#withoutFiles(start), end: this.#withoutFiles(end), text };
        });
        this.#text = spliced(this.#text, inText);
        for (const entry of this.#files) {
            for (const { start, end, text } of inText.filter(({ end }) => end <= entry.at)) {
                entry.at += byteLength(text) - (end - start);
            }
        }
    }
    payload() {
        const pieces = [];
        let next = 0;
        for (const { at, file } of this.#files) {
            pieces.push(this.#text.subarray(next, at), file);
            next = at;
        }
        return new Blob([...pieces, this.#text.subarray(next)]);
    }
    /** Turns an offset in the text into one in the body. */
    #withFiles(offset) {
        return this.#files.reduce((sum, { at, file }) => (at < offset ? sum + file.size : sum), offset);
    }
    /** Turns an offset in the body, outside any file, into one in the text. */
    #withoutFiles(offset) {
        return this.#files.reduce((rest, { at, file }) => (at < rest ? rest - file.size : rest), offset);
    }
}
function crlf(text) {
    return text.replace(/\r\n?|\n/g, "\r\n");
}
function quote(text) {
    return `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
}
