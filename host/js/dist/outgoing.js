import { toBody } from "./body/index.js";
import { toNative } from "./signal.js";
/** What a `Request` passes on to `fetch`, its URL, headers and body aside. */
const REQUEST_OPTIONS = [
    "cache",
    "credentials",
    "integrity",
    "keepalive",
    "method",
    "mode",
    "redirect",
    "referrer",
    "referrerPolicy",
    "signal",
];
/** A request as it was when `fetch` was called, kept so that it can be edited and sent again. */
export class Outgoing {
    /** Absolute, and with no fragment. */
    url;
    /** In upper case, as the policy is told it. */
    method;
    /** The caller's headers, and those that the body implies. */
    headers;
    /** The body, which is empty if there is none. */
    body;
    /** The caller's signal. */
    signal;
    /** The caller's options, those unknown to us included, for the inner `fetch`. */
    init;
    /** What has to stay alive for `signal` to fire. */
    signalOwner;
    /** @throws {TypeError} If the URL, the headers or the body cannot be read. */
    constructor(input, init) {
        // Not `instanceof`: a `Request` may come from another copy of undici.
        const request = typeof input === "object" && "url" in input ? input : undefined;
        this.init = { ...init };
        if (request) {
            for (const key of REQUEST_OPTIONS) {
                if (init[key] === undefined)
                    Reflect.set(this.init, key, request[key]);
            }
        }
        const base = globalThis.document?.baseURI ?? globalThis.location?.href;
        const { href } = new URL(request?.url ?? String(input), base);
        this.url = href.includes("#") ? href.slice(0, href.indexOf("#")) : href;
        this.method = String(this.init.method ?? "GET").toUpperCase();
        this.headers = toHeaderMap(init.headers ?? request?.headers);
        this.signal = this.init.signal ? toNative(this.init.signal) : undefined;
        this.signalOwner = init.signal ?? request;
        const content = init.body ?? (request && contentOf(request, this.method));
        if (content != null && !canHaveBody(this.method))
            throw new TypeError("no body is allowed");
        this.body = toBody(content, this.headers);
    }
    /** The headers, as the policy takes them. */
    headerLines() {
        let lines = "";
        for (const name in this.headers)
            lines += `${name}: ${this.headers[name]}\n`;
        return lines;
    }
    /** Applies an attempt's edits, which stay for later attempts. */
    edit({ query, dropHeaders, splices }) {
        for (const name of dropHeaders)
            delete this.headers[name];
        if (query !== undefined)
            this.url = `${this.url.split("?", 1)[0]}?${query}`;
        if (splices.length > 0) {
            this.body.splice(splices);
            if (this.headers["content-length"])
                this.headers["content-length"] = String(this.body.size);
        }
    }
}
function toHeaderMap(given) {
    const headers = {};
    if (!given)
        return headers;
    const pairs = Symbol.iterator in given ? given : Object.entries(given);
    for (const [spelt, value] of pairs) {
        const name = spelt.toLowerCase();
        headers[name] = Object.hasOwn(headers, name) ? `${headers[name]}, ${value}` : String(value);
    }
    return headers;
}
function canHaveBody(method) {
    return method !== "GET" && method !== "HEAD";
}
function contentOf(request, method) {
    if (request.bodyUsed)
        throw new TypeError("the body is used");
    // Firefox has no `Request.body`.
    if (request.body !== undefined || !canHaveBody(method))
        return request.body;
    return (async function* () {
        yield await request.arrayBuffer();
    })();
}
