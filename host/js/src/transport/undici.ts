/**
 * Watching Node's `fetch`, and keeping it from overruling the policy.
 *
 * Left alone, it gives up on a response after 300 s, and sends a request again by itself after a
 * 421. Its `dispatcher` option is the one place where either can be stopped: a status on which
 * `fetch` would act is masked there, and restored afterwards. It is also where a request can be
 * seen to leave, and be stopped for less than an `AbortController` costs.
 */

import { concat } from "../body/text.js";
import type { Clock } from "../clock.js";
import { node } from "../platform.js";
import { restyle } from "../response.js";

/** As much of undici's `Dispatcher` as is used here and by `fetch`. */
interface Dispatcher {
  readonly isMockActive?: boolean;
  /** An `Agent` has them for each origin, since undici 7. */
  readonly stats?: Record<string, { running?: number } | undefined>;
  dispatch(options: DispatchOptions, handler: Handler): boolean;
}

interface DispatchOptions {
  headersTimeout?: number;
  body?: unknown;
}

/** The callbacks of a request, under their names before undici 8 and since. */
interface Handler {
  onConnect?(abort: Abort, context: unknown): unknown;
  onHeaders?(status: number, ...rest: unknown[]): unknown;
  onData?(chunk: Uint8Array): unknown;
  onComplete?(trailers: unknown): unknown;
  onRequestStart?(controller: { abort: Abort }, context: unknown): unknown;
  onResponseStart?(controller: unknown, status: number, ...rest: unknown[]): unknown;
  onResponseData?(controller: unknown, chunk: Uint8Array): unknown;
  onResponseEnd?(controller: unknown, trailers: unknown): unknown;
}

type Abort = (reason: Error) => void;

/** The statuses on which `fetch` makes another request or fails, and one that it leaves alone. */
const ACTED_ON = new Set([301, 302, 303, 307, 308, 407, 421]);
const MASK = 400;

const [major = 0, minor = 0] = node?.versions.undici?.split(".").map(Number) ?? [];
/**
 * With redirects masked either mode would do, and `"error"` is faster: it does not tee the body in
 * case of one. In older releases it lets the garbage collector detach the signal from the response.
 */
const REDIRECT = major > 7 || (major === 7 && minor >= 25) ? "error" : "manual";
/** Where every copy of undici keeps the dispatcher that `setGlobalDispatcher` was given. */
const GLOBAL = Symbol.for(`undici.globalDispatcher.${major >= 8 ? 2 : 1}`);
/**
 * Node's own `fetch`, known by its source. Any other may ignore a dispatcher, or have one of its
 * own, such as a proxy, which ours would displace.
 */
const builtIn = String(globalThis.fetch).includes("internal/deps/undici") ? fetch : undefined;

/** Whether `send` is Node's own `fetch`. */
export function isBuiltIn(send: unknown): boolean {
  return send === builtIn;
}

/** A dispatcher for one request, in front of the one that would have had it. */
export class SingleDispatch implements Dispatcher {
  /** When the request got a connection, and began to leave. */
  sentAt: number | undefined;
  /** Whether its pool had no connection ready for it. */
  wasQueued = false;
  /** What has to stay alive, for as long as the request is open, for the caller's signal to fire. */
  readonly signalOwner: unknown;
  readonly #callers: Dispatcher | undefined;
  readonly #clock: Clock;
  readonly #body: unknown;
  #masked: number | undefined;
  #abort: Abort | undefined;
  #isAborted = false;
  /** The body's chunks, until `fetch` has returned. */
  #chunks: Uint8Array[] | undefined = [];
  #hasEnded = false;

  /** Puts itself into `init`, which must be for Node's own `fetch`. It follows no redirect. */
  constructor(init: RequestInit, clock: Clock, signalOwner: unknown) {
    const options = init as { dispatcher?: Dispatcher };
    this.signalOwner = signalOwner;
    this.#callers = options.dispatcher;
    this.#clock = clock;
    this.#body = init.body;
    options.dispatcher = this;
    init.redirect = REDIRECT;
  }

  /** Tells `fetch` in which form undici's `MockAgent` wants the body. */
  get isMockActive(): boolean | undefined {
    return this.#inner()?.isMockActive;
  }

  /** Whether no byte of the request has left. A mock does not say when one would have. */
  get isUnsent(): boolean {
    return this.sentAt === undefined && !this.isMockActive;
  }

  /** Whether it waits behind other requests to `url`'s origin, and not for a server to connect. */
  isBehindOthers(url: string): boolean {
    return this.wasQueued && this.#inner().stats?.[new URL(url).origin]?.running !== 0;
  }

  /** Passes the request on. A dispatcher that the caller gave keeps its own timeout. */
  dispatch(options: DispatchOptions, handler: Handler): boolean {
    if (!this.#callers) options.headersTimeout = 0;
    // `fetch` passes every body through a stream, which costs as much as the policy does.
    if (typeof this.#body === "string" || ArrayBuffer.isView(this.#body)) options.body = this.#body;
    if (handler.onRequestStart) this.#watch(handler);
    if (handler.onConnect) this.#watchLegacy(handler);
    this.wasQueued = !this.#inner().dispatch(options, handler);
    return !this.wasQueued;
  }

  /** Closes the request or, if it has no connection yet, keeps it from leaving. */
  abort(): void {
    this.#isAborted = true;
    this.#abort?.(new DOMException("The attempt was given up.", "AbortError"));
  }

  /** The response with the status that the server gave it. */
  unmask(response: Response): Response {
    return this.#masked ? restyle(response, { status: this.#masked }) : response;
  }

  /** A copy of the body, if all of it came with the head and needs no decoding. */
  takeBody({ headers }: Response): Uint8Array | undefined {
    const chunks = this.#hasEnded ? this.#chunks : undefined;
    this.#chunks = undefined;
    if (!chunks || headers.has("content-encoding")) return undefined;
    return chunks.length === 1 ? chunks[0] : concat(chunks);
  }

  #watch(handler: Handler): void {
    const { onRequestStart, onResponseStart, onResponseData, onResponseEnd } = handler;
    handler.onRequestStart = (controller, context) => {
      onRequestStart?.call(handler, controller, context);
      this.#connected((reason) => controller.abort(reason));
    };
    handler.onResponseStart = (controller, status, ...rest) =>
      onResponseStart?.call(handler, controller, this.#mask(status), ...rest);
    handler.onResponseData = (controller, chunk) => {
      this.#chunks?.push(chunk);
      return onResponseData?.call(handler, controller, chunk);
    };
    handler.onResponseEnd = (controller, trailers) => {
      this.#hasEnded = true;
      return onResponseEnd?.call(handler, controller, trailers);
    };
  }

  #watchLegacy(handler: Handler): void {
    const { onConnect, onHeaders, onData, onComplete } = handler;
    handler.onConnect = (abort, context) => {
      onConnect?.call(handler, abort, context);
      this.#connected(abort);
    };
    handler.onHeaders = (status, ...rest) => onHeaders?.call(handler, this.#mask(status), ...rest);
    handler.onData = (chunk) => {
      this.#chunks?.push(chunk);
      return onData?.call(handler, chunk);
    };
    handler.onComplete = (trailers) => {
      this.#hasEnded = true;
      return onComplete?.call(handler, trailers);
    };
  }

  #connected(abort: Abort): void {
    this.#abort = abort;
    if (this.#isAborted) this.abort();
    else this.sentAt ??= this.#clock.now();
  }

  #mask(status: number): number {
    this.#masked = ACTED_ON.has(status) ? status : undefined;
    return this.#masked ? MASK : status;
  }

  #inner(): Dispatcher {
    return this.#callers ?? Reflect.get(globalThis, GLOBAL);
  }
}
