/** One attempt: a request, and the redirects that follow from it. */
import { Source } from "./body/source.js";
import { nameFailure, TransportError } from "./failure.js";
import { isBrowser } from "./platform.js";
import { restyle } from "./response.js";
import { either } from "./signal.js";
import { SingleDispatch } from "./undici.js";
// From the Fetch standard's "HTTP-redirect fetch", with the credentials that Node adds to it.
const MAX_REDIRECTS = 20;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const BODY_HEADERS = ["encoding", "language", "length", "location", "type"].map((name) => `content-${name}`);
const ORIGIN_HEADERS = ["authorization", "cookie", "host", "proxy-authorization"];
/**
 * An attempt under way.
 *
 * It follows redirects itself, because behind an automatic one a request that was processed can
 * fail as if it had never left.
 */
export class Exchange {
    /** Whether a server may have acted on the request, and then sent it elsewhere. */
    wasRedirected = false;
    #send;
    #outgoing;
    #controller = new AbortController();
    /** Nothing is sent until {@link run}. */
    constructor(send, outgoing) {
        this.#send = send;
        this.#outgoing = outgoing;
    }
    /** The final response, or why there is none. It never rejects. */
    async run() {
        const { url, headers, body, init: given, signal: theirs, signalOwner } = this.#outgoing;
        const mode = given.redirect ?? "follow";
        // A browser does not show redirects, and `integrity` would be checked against each one.
        const isBlind = isBrowser || Boolean(given.integrity);
        const ours = this.#controller.signal;
        const signal = theirs ? either(ours, theirs, signalOwner) : ours;
        const send = this.#send;
        let hop = { url, method: given.method, headers, hasBody: true };
        for (let count = 0;; count += 1) {
            const init = {
                ...given,
                method: hop.method,
                headers: hop.headers,
                body: hop.hasBody ? body.payload() : null,
                redirect: isBlind ? mode : "manual",
                signal,
            };
            if (!body.isComplete)
                init.duplex = "half";
            const dispatch = SingleDispatch.install(send, init);
            let response;
            try {
                response = await send(hop.url, init);
            }
            catch (error) {
                const failure = nameFailure(error, hop.url, init);
                this.wasRedirected ||= isBlind && failure !== "invalid-request";
                return new TransportError(failure, error);
            }
            response = dispatch?.unmask(response) ?? response;
            this.wasRedirected ||= response.redirected;
            const isRedirect = mode !== "manual" && REDIRECTS.has(response.status);
            if (!isRedirect || (mode === "follow" && !response.headers.has("location"))) {
                return count > 0 ? restyle(response, { redirected: true }) : response;
            }
            this.wasRedirected = true;
            if (response.body)
                new Source(response.body).cancel();
            const next = mode === "follow" && count < MAX_REDIRECTS && follow(hop, response);
            if (!next || (next.hasBody && !body.isComplete))
                return new TransportError("invalid-response");
            hop = next;
        }
    }
    /** Gives up on a response that has not come in time. */
    abandon() {
        this.#controller.abort();
        return new TransportError("timeout");
    }
}
/** The request that a redirect asks for, unless its target is not one that `fetch` allows. */
function follow(hop, { status, headers: received }) {
    // Header values come as one character a byte, and servers put UTF-8 in this one.
    const location = (received.get("location") ?? "").replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
    if (!URL.canParse(location, hop.url))
        return undefined;
    const target = new URL(location, hop.url);
    if (!/^https?:$/.test(target.protocol))
        return undefined;
    const method = hop.method?.toUpperCase() ?? "GET";
    const becomesGet = status === 303 ? method !== "GET" && method !== "HEAD" : status < 303 && method === "POST";
    const headers = { ...hop.headers };
    if (becomesGet)
        for (const name of BODY_HEADERS)
            delete headers[name];
    if (target.origin !== new URL(hop.url).origin) {
        for (const name of ORIGIN_HEADERS)
            delete headers[name];
    }
    const url = target.href;
    return becomesGet ? { url, headers, method: "GET", hasBody: false } : { ...hop, url, headers };
}
