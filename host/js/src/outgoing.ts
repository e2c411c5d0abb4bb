import { type Body, toBody } from "./body/index.js";
import type { Attempt } from "./component.js";
import { toNative } from "./signal.js";

/** Request headers, under lower-case names. */
export type HeaderMap = Record<string, string>;

/** The caller's request with an attempt's edits. */
export interface Edited {
  url: string;
  headers: HeaderMap;
  body: Body;
  /** The headers that the policy set. They can hold a key that is meant for this origin alone. */
  setHeaders: Attempt["setHeaders"];
}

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
] as const;

/** A request as it was when `fetch` was called, kept so that it can be edited and sent again. */
export class Outgoing {
  /** Absolute, and with no fragment. */
  readonly url: string;
  /** In upper case, as the policy is told it. */
  readonly method: string;
  /** The caller's headers, and those that the body implies. */
  readonly headers: HeaderMap;
  /** The body, which is empty if there is none. */
  readonly body: Body;
  /** The caller's signal. */
  readonly signal: AbortSignal | undefined;
  /** The caller's options, those unknown to us included, for the inner `fetch`. */
  readonly init: RequestInit;
  /** What has to stay alive for `signal` to fire. */
  readonly signalOwner: unknown;

  /** @throws {TypeError} If the URL, the headers or the body cannot be read. */
  constructor(input: string | URL | Request, init: RequestInit) {
    // Not `instanceof`: a `Request` may come from another copy of undici.
    const request = typeof input === "object" && "url" in input ? input : undefined;
    this.init = { ...init };
    // The options may be a `Request` too, whose members a copy misses.
    if (request || Object.getPrototypeOf(init) !== Object.prototype) {
      for (const key of REQUEST_OPTIONS) {
        Reflect.set(this.init, key, init[key] === undefined ? request?.[key] : init[key]);
      }
    }
    const base = globalThis.document?.baseURI ?? globalThis.location?.href;
    const { href } = new URL(request?.url ?? String(input), base);
    this.url = href.includes("#") ? href.slice(0, href.indexOf("#")) : href;
    this.method = String(this.init.method ?? "GET").toUpperCase();
    this.headers = toHeaderMap(init.headers ?? request?.headers);
    this.signal = this.init.signal ? toNative(this.init.signal) : undefined;
    this.signalOwner = this.signal && [init.signal, init, request];

    const content = init.body ?? (request && contentOf(request, this.method));
    if (content != null && !canHaveBody(this.method)) throw new TypeError("no body is allowed");
    this.body = toBody(content, this.headers);
  }

  /** The headers, as the policy takes them. */
  headerLines(): string {
    let lines = "";
    for (const name in this.headers) lines += `${name}: ${this.headers[name]?.trim()}\n`;
    return lines;
  }

  /** The request for one attempt. This one stays as it is, since later edits refer to it. */
  edited({ url = this.url, dropHeaders, setHeaders, splices }: Attempt): Edited {
    const headers = { ...this.headers };
    for (const name of dropHeaders) delete headers[name.toLowerCase()];
    for (const [name, value] of setHeaders) headers[name.toLowerCase()] = value;
    if (splices.length === 0) return { url, headers, body: this.body, setHeaders };
    const body = this.body.spliced(splices);
    if (headers["content-length"]) headers["content-length"] = String(body.size);
    return { url, headers, body, setHeaders };
  }
}

/** Request headers in any of the forms that `fetch` takes, as a new object. */
export function toHeaderMap(given: HeadersInit | undefined): HeaderMap {
  const headers: HeaderMap = {};
  if (!given) return headers;
  const pairs = Symbol.iterator in given ? given : Object.entries(given);
  for (const [spelt, value] of pairs) {
    const name = spelt.toLowerCase();
    const text = String(value);
    // `fetch` would refuse it, but never sees a `reprise-` header, of which the policy would read
    // one line: two keys could then pass for one.
    if (text.includes("\n") && text.trim().includes("\n")) throw new TypeError("a line break");
    headers[name] = Object.hasOwn(headers, name) ? `${headers[name]}, ${text}` : text;
  }
  return headers;
}

function canHaveBody(method: string): boolean {
  return method !== "GET" && method !== "HEAD";
}

function contentOf(request: Request, method: string): unknown {
  if (request.bodyUsed) throw new TypeError("the body is used");
  // Firefox has no `Request.body`.
  if (request.body !== undefined || !canHaveBody(method)) return request.body;
  return (async function* () {
    yield await request.arrayBuffer();
  })();
}
