/** One attempt: a request, and the redirects that follow from it. */

import { Source } from "../body/source.js";
import type { Clock } from "../clock.js";
import type { Failure } from "../component.js";
import { Incoming } from "../incoming.js";
import type { Edited, HeaderMap, Outgoing } from "../outgoing.js";
import { runtime } from "../platform.js";
import { restyle } from "../response.js";
import { either } from "../signal.js";
import { nameFailure, TransportError } from "./failure.js";
import type { Transport } from "./transport.js";
import { SingleDispatch } from "./undici.js";

/** One request of an attempt. */
interface Hop {
  url: string;
  method: string | undefined;
  headers: HeaderMap;
  hasBody: boolean;
}

// From the Fetch standard's "HTTP-redirect fetch", with the credentials that Node adds to it.
const MAX_REDIRECTS = 20;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const BODY_HEADERS = ["encoding", "language", "length", "location", "type"].map(
  (name) => `content-${name}`,
);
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
  readonly #transport: Transport;
  readonly #outgoing: Outgoing;
  readonly #request: Edited;
  readonly #clock: Clock;
  /** One of these can stop the request. A signal is the slower, and tells nothing about it. */
  #dispatch: SingleDispatch | undefined;
  #controller: AbortController | undefined;
  #hasStarted = false;
  #isAbandoned = false;

  /** Nothing is sent until {@link run}. */
  constructor(transport: Transport, outgoing: Outgoing, request: Edited, clock: Clock) {
    this.#transport = transport;
    this.#outgoing = outgoing;
    this.#request = request;
    this.#clock = clock;
  }

  /** Whether there is proof that nothing has left yet. */
  get isUnsent(): boolean {
    return !this.#hasStarted || (!this.wasRedirected && this.#dispatch?.isUnsent === true);
  }

  /** The final response, or why there is none. It never rejects. */
  async run(): Promise<Incoming | TransportError> {
    const { url, headers, body } = this.#request;
    const given = this.#outgoing.init;
    const mode = given.redirect ?? "follow";
    // A browser does not show redirects, and `integrity` would be checked against each one.
    const isBlind = runtime === "browser" || Boolean(given.integrity);
    const { send } = this.#transport;
    const readiness = this.#transport.readiness();
    if (readiness) await readiness;

    let hop: Hop = { url, method: given.method, headers, hasBody: true };
    for (let count = 0; !this.#isAbandoned; count += 1) {
      let init = given;
      let response: Response;
      try {
        init = this.#prepare(hop, isBlind);
        this.#hasStarted = true;
        const startedAt = performance.now();
        response = await send(hop.url, init);
        this.#transport.answered(response, startedAt);
      } catch (error) {
        const failure = nameFailure(error, hop.url, init, this.#dispatch?.isUnsent === true);
        this.wasRedirected ||= isBlind && failure !== "invalid-request";
        return new TransportError(failure, error);
      }
      response = this.#dispatch?.unmask(response) ?? response;
      const copy = this.#dispatch?.takeBody(response);
      this.wasRedirected ||= response.redirected;

      const isRedirect = mode !== "manual" && REDIRECTS.has(response.status);
      const isFinal = !isRedirect || (mode === "follow" && !response.headers.has("location"));
      if (isFinal && !this.#isAbandoned) {
        return new Incoming(count > 0 ? restyle(response, { redirected: true }) : response, copy);
      }
      this.wasRedirected = true;
      if (response.body) new Source(response.body).cancel();
      const next =
        mode === "follow" && count < MAX_REDIRECTS && follow(hop, response, this.#request);
      if (!next || (next.hasBody && !body.isComplete)) break;
      hop = next;
    }
    return new TransportError("invalid-response");
  }

  /**
   * How much longer the server is owed when `timeoutMs` is up. The time that a request spent in a
   * full pool, or behind a pause of this process, is not the server's.
   */
  owedMs(timeoutMs: number, wasPaused: boolean): number {
    const sentAt = this.#dispatch?.sentAt;
    if (sentAt === undefined || !(wasPaused || this.#dispatch?.wasQueued)) return 0;
    return sentAt + timeoutMs - this.#clock.now();
  }

  /** Gives up on the response, and closes the request. */
  abandon(): TransportError {
    let failure: Failure = "timeout";
    if (this.isUnsent) {
      const isShort = !this.#hasStarted || this.#dispatch?.isBehindOthers(this.#request.url);
      failure = isShort ? "shortage" : "connect";
    }
    this.#isAbandoned = true;
    this.#dispatch?.abort();
    this.#controller?.abort();
    return new TransportError(failure);
  }

  #prepare(hop: Hop, isBlind: boolean): RequestInit {
    const { init: given, signal: theirs, signalOwner } = this.#outgoing;
    const { body } = this.#request;
    const init: RequestInit & { duplex?: "half" } = {
      ...given,
      method: hop.method,
      headers: hop.headers,
      body: hop.hasBody ? body.payload() : null,
      redirect: isBlind ? given.redirect : "manual",
      signal: theirs,
    };
    if (!body.isComplete) init.duplex = "half";
    if (this.#transport.isBuiltIn && !isBlind) {
      this.#dispatch = new SingleDispatch(init, this.#clock, signalOwner);
    } else {
      this.#controller ??= new AbortController();
      const ours = this.#controller.signal;
      init.signal = theirs ? either(ours, theirs, signalOwner) : ours;
      this.#transport.secure(init, this.#outgoing);
    }
    return init;
  }
}

/** The request that a redirect asks for, unless its target is not one that `fetch` allows. */
function follow(hop: Hop, { status, headers: received }: Response, edits: Edited): Hop | undefined {
  // Header values come as one character a byte, and servers put UTF-8 in this one.
  const location = (received.get("location") ?? "").replace(
    /[\x80-\xff]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  if (!URL.canParse(location, hop.url)) return undefined;
  const target = new URL(location, hop.url);
  if (!/^https?:$/.test(target.protocol)) return undefined;

  const method = hop.method?.toUpperCase() ?? "GET";
  const becomesGet =
    status === 303 ? method !== "GET" && method !== "HEAD" : status < 303 && method === "POST";
  const headers = { ...hop.headers };
  if (becomesGet) for (const name of BODY_HEADERS) delete headers[name];
  if (target.origin !== new URL(hop.url).origin) {
    for (const name of ORIGIN_HEADERS) delete headers[name];
    for (const [name] of edits.setHeaders) delete headers[name.toLowerCase()];
  }
  const url = target.href;
  return becomesGet ? { url, headers, method: "GET", hasBody: false } : { ...hop, url, headers };
}
