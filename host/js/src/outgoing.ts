import { type Body, toBody } from "./body/index.js";
import type { Attempt } from "./component.js";
import { toNative } from "./signal.js";

/** Request headers, under lower-case names. */
export type HeaderMap = Record<string, string>;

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
  url: string;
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
    this.signalOwner = [init.signal, init, request];

    const content = init.body ?? (request && contentOf(request, this.method));
    if (content != null && !canHaveBody(this.method)) throw new TypeError("no body is allowed");
    this.body = toBody(content, this.headers);
  }

  /** The headers, as the policy takes them. */
  headerLines(): string {
    let lines = "";
    for (const name in this.headers) lines += `${name}: ${this.headers[name]}\n`;
    return lines;
  }

  /** Applies an attempt's edits, which stay for later attempts. */
  edit({ query, dropHeaders, splices }: Attempt): void {
    for (const name of dropHeaders) delete this.headers[name];
    if (query !== undefined) this.url = `${this.url.split("?", 1)[0]}?${query}`;
    if (splices.length > 0) {
      this.body.splice(splices);
      if (this.headers["content-length"]) this.headers["content-length"] = String(this.body.size);
    }
  }
}

function toHeaderMap(given: HeadersInit | undefined): HeaderMap {
  const headers: HeaderMap = {};
  if (!given) return headers;
  const pairs = Symbol.iterator in given ? given : Object.entries(given);
  for (const [spelt, value] of pairs) {
    const name = spelt.toLowerCase();
    headers[name] = Object.hasOwn(headers, name) ? `${headers[name]}, ${value}` : String(value);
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
