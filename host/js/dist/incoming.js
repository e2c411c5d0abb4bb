import { Source } from "./body/source.js";
import { restyle } from "./response.js";
/** A response whose body the policy may look into before the caller gets all of it. */
export class Incoming {
    #response;
    #read = [];
    #source;
    #decoder;
    /** A response that the policy worded itself, to a request for `url`. */
    static worded({ status, body }, headers, url) {
        const response = new Response(body, { status, headers });
        return restyle(response, { url });
    }
    /** Leaves the body untouched until it is inspected. */
    constructor(response) {
        this.#response = response;
    }
    /** Reads one chunk, which `fetch` has already decompressed, and keeps it for the caller. */
    async inspect(how, waiter) {
        const { body } = this.#response;
        if (!body)
            return { text: "", flow: "ended" };
        this.#source ??= new Source(body);
        this.#decoder ??= new TextDecoder("utf-8", { ignoreBOM: true });
        const coming = this.#source.peek().catch(() => "broken");
        const chunk = await waiter.until(how.until, coming);
        if (chunk === undefined)
            return { text: "", flow: "cut" };
        if (chunk === "broken")
            return { text: "", flow: "broken" };
        if (chunk === null)
            return { text: this.#decoder.decode(), flow: "ended" };
        this.#source.advance();
        this.#read.push(chunk);
        const text = this.#decoder.decode(chunk.subarray(0, how.maxBytes), { stream: true });
        return { text, flow: chunk.length > how.maxBytes ? "cut" : "open" };
    }
    /** The response with its whole body, and with `extra` headers set. */
    toResponse(extra) {
        if (!this.#source && extra.length === 0)
            return this.#response;
        const headers = new Headers(this.#response.headers);
        for (const [name, value] of extra)
            headers.set(name, value);
        return restyle(this.#response, { headers, body: this.#source?.toStream(this.#read) });
    }
    /** Lets go of the body, and so of the connection. */
    discard() {
        const { body } = this.#response;
        (this.#source ?? (body && new Source(body)))?.cancel();
    }
}
