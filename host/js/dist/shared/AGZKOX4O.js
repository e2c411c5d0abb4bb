import {
  CallError,
  StoreError,
  bodyError,
  isRepeatable,
  isStore,
  markAborted,
  resolveSettings,
  startPolicy
} from "./XLE4S63A.js";
import {
  PAUSE_MS,
  systemClock
} from "./ALQTQHQD.js";
import {
  later,
  node,
  runtime
} from "./S23KWKER.js";

// host/js/src/body/text.ts
var encoder = new TextEncoder();
var decoder = new TextDecoder("utf-8", { ignoreBOM: true });
function encode(text) {
  return encoder.encode(text);
}
function decode(bytes) {
  return decoder.decode(bytes);
}
function byteLength(text) {
  return node ? Buffer.byteLength(text) : encode(text).length;
}
function concat(chunks) {
  const result = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    result.set(chunk, offset);
    offset += chunk.length;
  }
  return result;
}
function toBytes(data) {
  if (typeof data === "string") return encode(data);
  if (ArrayBuffer.isView(data))
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (tagOf(data) === "ArrayBuffer") return new Uint8Array(data);
  throw new TypeError("a body's chunks must be bytes or text");
}
function tagOf(value) {
  return Object(value)[Symbol.toStringTag];
}

// host/js/src/delivery.ts
var READ_AHEAD_BYTES = 1 << 20;
var collected = new FinalizationRegistry((delivery) => delivery.drop(void 0));
var Delivery = class {
  #signal;
  #onDrop;
  #queue = [];
  #queuedBytes = 0;
  #sequel;
  #wakeReader;
  #wakeWriter;
  /** `onDrop` is told if the caller gives the body up. */
  constructor(signal, onDrop) {
    this.#signal = signal;
    this.#onDrop = onDrop;
  }
  /** Makes the stream that the caller reads. */
  open() {
    const source = {
      // As with `fetch`, the caller may bring a buffer of its own. Not every browser can do that.
      type: runtime === "browser" ? void 0 : "bytes",
      pull: (controller) => this.#pull(controller),
      cancel: (reason) => this.drop(reason)
    };
    const stream = new ReadableStream(source, { highWaterMark: 0 });
    collected.register(stream, this);
    return stream;
  }
  /** Passes chunks on at once. */
  write(chunks) {
    for (const chunk of chunks) {
      this.#queue.push(chunk);
      this.#queuedBytes += chunk.length;
    }
    this.#wakeReader?.();
  }
  /** If the caller has fallen too far behind, a promise of its catching up. */
  backlog() {
    if (this.#queuedBytes <= READ_AHEAD_BYTES) return void 0;
    return new Promise((resolve) => {
      this.#wakeWriter = resolve;
    });
  }
  /** Says what the reader gets after the chunks that have been written. */
  end(sequel) {
    this.#sequel ??= sequel;
    this.#wakeReader?.();
  }
  /** Gives the body up. */
  drop(reason) {
    this.#queue = [];
    if (this.#sequel && "rest" in this.#sequel) this.#sequel.rest?.cancel(reason);
    this.#onDrop(reason);
  }
  async #pull(controller) {
    while (this.#queuedBytes === 0) {
      const sequel = this.#sequel;
      if (!sequel) {
        await new Promise((resolve) => {
          this.#wakeReader = resolve;
        });
      } else if ("error" in sequel) {
        throw sequel.error;
      } else {
        const chunk = await sequel.rest?.peek();
        if (!chunk) return close(controller);
        sequel.rest?.advance();
        this.write([chunk]);
      }
    }
    this.#signal?.throwIfAborted();
    const bytes = concat(this.#queue.splice(0));
    this.#queuedBytes = 0;
    this.#wakeWriter?.();
    controller.enqueue(bytes);
  }
};
function close(controller) {
  controller.close();
  if ("byobRequest" in controller) controller.byobRequest?.respond(0);
}

// host/js/src/body/source.ts
var Source = class {
  #read;
  #cancel;
  #next;
  /** Locks the stream. */
  constructor(stream) {
    if ("getReader" in stream) {
      const reader = stream.getReader();
      this.#read = () => reader.read();
      this.#cancel = (reason) => reader.cancel(reason);
    } else {
      const iterator = stream[Symbol.asyncIterator]();
      this.#read = async () => iterator.next();
      const { destroy } = stream;
      this.#cancel = () => destroy ? destroy.call(stream) : iterator.return?.();
    }
  }
  /** The next chunk, or `null` at the end. It is the same one until {@link advance}. */
  peek() {
    this.#next ??= this.#read().then(({ done, value }) => done ? null : toBytes(value));
    return this.#next;
  }
  /** Moves past the chunk that {@link peek} gave. */
  advance() {
    this.#next = void 0;
  }
  /** Tells the producer that no more is wanted. */
  cancel(reason) {
    Promise.resolve(this.#cancel(reason)).catch(() => {
    });
  }
  /** A stream of the chunks `before`, and then of the rest of this one. */
  toStream(before) {
    const pull = async (controller) => {
      let chunk = before.shift();
      if (!chunk) {
        chunk = await this.peek();
        this.advance();
      }
      if (chunk) controller.enqueue(chunk);
      else controller.close();
    };
    return new ReadableStream({ pull, cancel: (why) => this.cancel(why) }, { highWaterMark: 0 });
  }
};

// host/js/src/response.ts
var BODILESS = /* @__PURE__ */ new Set([204, 205, 304]);
function restyle(original, changes) {
  const { status: status2 = original.status, headers = original.headers } = changes;
  const { url = original.url, redirected = original.redirected } = changes;
  const isAllowed = status2 >= 200 && status2 <= 599;
  const init = { headers, status: isAllowed ? status2 : 500, statusText: original.statusText };
  const dress = (copy) => Object.defineProperties(copy, {
    status: { value: status2 },
    ok: { value: status2 >= 200 && status2 < 300 },
    url: { value: url },
    redirected: { value: redirected },
    // This also keeps the original alive: Node cancels the body of one that is collected.
    type: { get: () => original.type },
    clone: { value: () => dress(Response.prototype.clone.call(copy)) }
  });
  const body = BODILESS.has(status2) ? null : changes.body === void 0 ? original.body : changes.body;
  return dress(new Response(body, init));
}
function worded({ status: status2, body }, headers, url) {
  return restyle(new Response(null, { headers }), { status: status2, body, url });
}

// host/js/src/incoming.ts
var MAX_STRETCH_BYTES = 256 << 10;
var Incoming = class {
  response;
  /** What reading the body threw. */
  error;
  /** A copy of the whole body, if it came with the head and has not been shown yet. */
  #copy;
  /** What has been read, and not handed on. */
  #kept = [];
  /** What is left of a chunk that was too large to show at once. It has been kept already. */
  #unshown;
  #source;
  #decoder;
  #hasEnded = false;
  /** Leaves the body untouched until it is inspected, or altogether if there is a `copy` of it. */
  constructor(response, copy) {
    this.response = response;
    this.#copy = copy && copy.length <= MAX_STRETCH_BYTES ? copy : void 0;
  }
  /** The headers, as the policy takes them. */
  headerLines() {
    let lines = "";
    for (const [name, value] of this.response.headers) lines += `${name}: ${value}
`;
    return lines;
  }
  /** Whether all of the body is in memory. */
  get isWhole() {
    return this.#hasEnded || this.#copy !== void 0;
  }
  /** The whole body's text, once, if that can be had without reading the response. */
  takeWholeText() {
    const copy = this.#copy;
    if (!copy) return void 0;
    this.#copy = void 0;
    this.#kept = [copy];
    this.#hasEnded = true;
    return decode(copy);
  }
  /** Reads a chunk, which `fetch` has decompressed, and keeps it. It waits at most `ms`. */
  async read(waiter, ms) {
    let bytes = this.#unshown;
    if (!bytes) {
      const source = this.source();
      let chunk;
      try {
        chunk = source ? await waiter.within(ms, source.peek()) : null;
      } catch (error) {
        this.error = error;
        return { flow: "broken" };
      }
      this.#hasEnded = chunk === null;
      if (!chunk) return { flow: this.#hasEnded ? "ended" : "open" };
      source?.advance();
      this.#kept.push(chunk);
      bytes = chunk;
    }
    const isLarge = bytes.length > MAX_STRETCH_BYTES;
    this.#unshown = isLarge ? bytes.subarray(MAX_STRETCH_BYTES) : void 0;
    return { bytes: isLarge ? bytes.subarray(0, MAX_STRETCH_BYTES) : bytes, flow: "open" };
  }
  /** The text of the next stretch. A character that it cuts short waits for the one after. */
  textOf({ bytes, flow }) {
    this.#decoder ??= new TextDecoder("utf-8", { ignoreBOM: true });
    return this.#decoder.decode(bytes, { stream: flow === "open" });
  }
  /** Hands on what has been read. */
  takeKept() {
    return this.#kept.splice(0);
  }
  /** What has not been read, unless nothing is left. */
  source() {
    if (this.#hasEnded) return void 0;
    if (!this.#source && this.response.body) this.#source = new Source(this.response.body);
    return this.#source;
  }
  /** The response with `extra` headers set, and with `body`, by default the whole of its own. */
  toResponse(extra, body = this.#wholeBody()) {
    if (!body && extra.length === 0) return this.response;
    const copy = restyle(this.response, { body });
    for (const [name, value] of extra) copy.headers.set(name, value);
    return copy;
  }
  /** Lets go of the body, and so of the connection. */
  discard() {
    this.source()?.cancel();
  }
  #wholeBody() {
    if (!this.#source) return void 0;
    return this.#hasEnded ? concat(this.takeKept()) : this.#source.toStream(this.takeKept());
  }
};

// host/js/src/signal.ts
var watchers = /* @__PURE__ */ new WeakMap();
var twins = /* @__PURE__ */ new WeakMap();
var keptAlive = /* @__PURE__ */ new WeakMap();
function watch(signal, onAbort) {
  const callbacks = watchers.get(signal) ?? /* @__PURE__ */ new Set();
  if (callbacks.size === 0) {
    watchers.set(signal, callbacks);
    signal.addEventListener("abort", notify);
  }
  callbacks.add(onAbort);
  return () => {
    callbacks.delete(onAbort);
    if (callbacks.size === 0) signal.removeEventListener("abort", notify);
  };
}
function notify() {
  for (const callback of watchers.get(this) ?? []) callback();
}
function toNative(signal) {
  if (isNative(signal)) return signal;
  let twin = twins.get(signal);
  if (!twin) {
    const controller = new AbortController();
    const abort = () => controller.abort(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort, { once: true });
    twin = controller.signal;
    twins.set(signal, twin);
  }
  return twin;
}
function either(ours, theirs, owner) {
  const joined = AbortSignal.any([ours, theirs]);
  keptAlive.set(joined, owner);
  return joined;
}
function isNative(signal) {
  return signal instanceof AbortSignal;
}

// host/js/src/transport/failure.ts
var BY_CODE = [
  [/^(ENOTFOUND|EAI_[A-Z]+)$/, "dns"],
  [/^(ECONNREFUSED|UND_ERR_CONNECT_TIMEOUT|ConnectionRefused|FailedToOpenSocket)$/, "connect"],
  [/^(CERT_|CRL_|UNABLE_TO_|ERR_TLS_CERT_|ERROR_IN_C)|SELF_SIGNED_CERT/, "certificate"],
  [/^(INVALID_CA|INVALID_PURPOSE|PATH_LENGTH_EXCEEDED|HOSTNAME_MISMATCH)$/, "certificate"],
  // Other TLS errors can also come in the middle of a request.
  [/^ERR_SSL_.*(HANDSHAKE_FAILURE|PROTOCOL_VERSION|UNSUPPORTED_PROTOCOL)$/, "handshake"],
  [/^(ERR_INVALID_URL|UND_ERR_(INVALID_ARG|NOT_SUPPORTED|CLOSED))$/, "invalid-request"],
  [/^(ETIMEDOUT|UND_ERR_(HEADERS|BODY)_TIMEOUT)$/, "timeout"],
  [/^UND_ERR_(HEADERS_OVERFLOW|RES_EXCEEDED_MAX_SIZE)$/, "invalid-response"]
];
var BY_MESSAGE = [
  [/^Client network socket disconnected before secure TLS/, "handshake"],
  [/^Proxy response \(\d+\) !== 200 when HTTP Tunneling/, "connect"],
  [/^Stream closed with error code NGHTTP2_REFUSED_STREAM/, "unsent"],
  [/^(bad port|unknown scheme)$/, "invalid-request"],
  // Deno's. They follow the URL, which has no spaces.
  [/ client error \(Connect\): .*\(os error (12|23|24|99|105)\)/, "shortage"],
  [/ client error \(Connect\): dns error/, "dns"],
  [/ client error \(Connect\): invalid peer certificate/, "certificate"],
  [/ client error \(Connect\): (tcp|.*tunnel)/, "connect"],
  [/ client error \(Connect\): /, "handshake"]
];
var SHORTAGE = /^(EMFILE|ENFILE|ENOBUFS|ENOMEM|EADDRNOTAVAIL|EADDRINUSE|EAGAIN|EBUSY|EAI_MEMORY)$/;
var MAX_DEPTH = 8;
var TransportError = class extends Error {
  name = "TransportError";
  /** What kind of failure it was. */
  failure;
  /** The system's or undici's code, such as `ECONNRESET`. */
  code;
  /** Labels what the transport threw, if it threw. */
  constructor(failure, thrown) {
    const codes = chain(thrown).map(({ code: code2 }) => code2);
    const code = codes.find((code2) => typeof code2 === "string" && isCode(code2));
    super(code ? `${failure} failure (${code})` : `${failure} failure`);
    this.failure = failure;
    this.code = code;
  }
};
function nameFailure(error, url, init, isUnsent) {
  const named = nameError(error, 0);
  const isBare = error instanceof TypeError && error.cause === void 0;
  if (!named && isBare && !isValid(url, init)) return "invalid-request";
  if (!isUnsent || named && named !== "timeout") return named ?? "reset";
  return url.startsWith("https:") ? "handshake" : "connect";
}
function nameError(error, depth) {
  for (const { name, message, code, syscall, errors } of chain(error)) {
    if (Array.isArray(errors) && depth < MAX_DEPTH) {
      const names = new Set(errors.map((each) => nameError(each, depth + 1)));
      if (names.has("connect")) names.delete("shortage");
      return names.size === 1 ? [...names][0] : void 0;
    }
    const isOpening = syscall === "connect" || syscall === "getaddrinfo";
    if (isOpening && SHORTAGE.test(String(code))) return "shortage";
    if (syscall === "getaddrinfo") return "dns";
    if (syscall === "connect") return "connect";
    if (name === "TimeoutError") return "timeout";
    const named = lookUp(BY_MESSAGE, message) ?? lookUp(BY_CODE, code);
    if (named) return named;
  }
  return void 0;
}
function lookUp(table, text) {
  return typeof text === "string" ? table.find(([rule]) => rule.test(text))?.[1] : void 0;
}
function chain(error) {
  const links = [];
  for (let link = error; typeof link === "object" && link && links.length < MAX_DEPTH; ) {
    links.push(link);
    link = link.cause;
  }
  return links;
}
function isCode(text) {
  return /^[A-Z][A-Z0-9_/]*$/.test(text);
}
function isValid(url, init) {
  try {
    return Boolean(new Request(url, { ...init, body: null, signal: null }));
  } catch {
    return false;
  }
}

// host/js/src/transport/undici.ts
var ACTED_ON = /* @__PURE__ */ new Set([301, 302, 303, 307, 308, 407, 421]);
var MASK = 400;
var [major = 0, minor = 0] = node?.versions.undici?.split(".").map(Number) ?? [];
var REDIRECT = major > 7 || major === 7 && minor >= 25 ? "error" : "manual";
var GLOBAL = /* @__PURE__ */ Symbol.for(`undici.globalDispatcher.${major >= 8 ? 2 : 1}`);
var builtIn = String(globalThis.fetch).includes("internal/deps/undici") ? fetch : void 0;
function isBuiltIn(send) {
  return send === builtIn;
}
var SingleDispatch = class {
  /** When the request got a connection, and began to leave. */
  sentAt;
  /** Whether its pool had no connection ready for it. */
  wasQueued = false;
  /** What has to stay alive, for as long as the request is open, for the caller's signal to fire. */
  signalOwner;
  #callers;
  #clock;
  #body;
  #masked;
  #abort;
  #isAborted = false;
  /** The body's chunks, until `fetch` has returned. */
  #chunks = [];
  #hasEnded = false;
  /** Puts itself into `init`, which must be for Node's own `fetch`. It follows no redirect. */
  constructor(init, clock, signalOwner) {
    const options = init;
    this.signalOwner = signalOwner;
    this.#callers = options.dispatcher;
    this.#clock = clock;
    this.#body = init.body;
    options.dispatcher = this;
    init.redirect = REDIRECT;
  }
  /** Tells `fetch` in which form undici's `MockAgent` wants the body. */
  get isMockActive() {
    return this.#inner()?.isMockActive;
  }
  /** Whether no byte of the request has left. A mock does not say when one would have. */
  get isUnsent() {
    return this.sentAt === void 0 && !this.isMockActive;
  }
  /** Whether it waits behind other requests to `url`'s origin, and not for a server to connect. */
  isBehindOthers(url) {
    return this.wasQueued && this.#inner().stats?.[new URL(url).origin]?.running !== 0;
  }
  /** Passes the request on. A dispatcher that the caller gave keeps its own timeout. */
  dispatch(options, handler) {
    if (!this.#callers) options.headersTimeout = 0;
    if (typeof this.#body === "string" || ArrayBuffer.isView(this.#body)) options.body = this.#body;
    if (handler.onRequestStart) this.#watch(handler);
    if (handler.onConnect) this.#watchLegacy(handler);
    this.wasQueued = !this.#inner().dispatch(options, handler);
    return !this.wasQueued;
  }
  /** Closes the request or, if it has no connection yet, keeps it from leaving. */
  abort() {
    this.#isAborted = true;
    this.#abort?.(new DOMException("The attempt was given up.", "AbortError"));
  }
  /** The response with the status that the server gave it. */
  unmask(response) {
    return this.#masked ? restyle(response, { status: this.#masked }) : response;
  }
  /** A copy of the body, if all of it came with the head and needs no decoding. */
  takeBody({ headers }) {
    const chunks = this.#hasEnded ? this.#chunks : void 0;
    this.#chunks = void 0;
    if (!chunks || headers.has("content-encoding")) return void 0;
    return chunks.length === 1 ? chunks[0] : concat(chunks);
  }
  #watch(handler) {
    const { onRequestStart, onResponseStart, onResponseData, onResponseEnd } = handler;
    handler.onRequestStart = (controller, context) => {
      onRequestStart?.call(handler, controller, context);
      this.#connected((reason) => controller.abort(reason));
    };
    handler.onResponseStart = (controller, status2, ...rest) => onResponseStart?.call(handler, controller, this.#mask(status2), ...rest);
    handler.onResponseData = (controller, chunk) => {
      this.#chunks?.push(chunk);
      return onResponseData?.call(handler, controller, chunk);
    };
    handler.onResponseEnd = (controller, trailers) => {
      this.#hasEnded = true;
      return onResponseEnd?.call(handler, controller, trailers);
    };
  }
  #watchLegacy(handler) {
    const { onConnect, onHeaders, onData, onComplete } = handler;
    handler.onConnect = (abort, context) => {
      onConnect?.call(handler, abort, context);
      this.#connected(abort);
    };
    handler.onHeaders = (status2, ...rest) => onHeaders?.call(handler, this.#mask(status2), ...rest);
    handler.onData = (chunk) => {
      this.#chunks?.push(chunk);
      return onData?.call(handler, chunk);
    };
    handler.onComplete = (trailers) => {
      this.#hasEnded = true;
      return onComplete?.call(handler, trailers);
    };
  }
  #connected(abort) {
    this.#abort = abort;
    if (this.#isAborted) this.abort();
    else this.sentAt ??= this.#clock.now();
  }
  #mask(status2) {
    this.#masked = ACTED_ON.has(status2) ? status2 : void 0;
    return this.#masked ? MASK : status2;
  }
  #inner() {
    return this.#callers ?? Reflect.get(globalThis, GLOBAL);
  }
};

// host/js/src/transport/exchange.ts
var MAX_REDIRECTS = 20;
var REDIRECTS = /* @__PURE__ */ new Set([301, 302, 303, 307, 308]);
var BODY_HEADERS = ["encoding", "language", "length", "location", "type"].map(
  (name) => `content-${name}`
);
var ORIGIN_HEADERS = ["authorization", "cookie", "host", "proxy-authorization"];
var Exchange = class {
  /** Whether a server may have acted on the request, and then sent it elsewhere. */
  wasRedirected = false;
  #transport;
  #outgoing;
  #request;
  #clock;
  /** One of these can stop the request. A signal is the slower, and tells nothing about it. */
  #dispatch;
  #controller;
  #hasStarted = false;
  #isAbandoned = false;
  /** Nothing is sent until {@link run}. */
  constructor(transport, outgoing, request, clock) {
    this.#transport = transport;
    this.#outgoing = outgoing;
    this.#request = request;
    this.#clock = clock;
  }
  /** Whether there is proof that nothing has left yet. */
  get isUnsent() {
    return !this.#hasStarted || !this.wasRedirected && this.#dispatch?.isUnsent === true;
  }
  /** The final response, or why there is none. It never rejects. */
  async run() {
    const { url, headers, body } = this.#request;
    const given = this.#outgoing.init;
    const mode = given.redirect ?? "follow";
    const isBlind = runtime === "browser" || Boolean(given.integrity);
    const { send } = this.#transport;
    const readiness = this.#transport.readiness();
    if (readiness) await readiness;
    let hop = { url, method: given.method, headers, hasBody: true };
    for (let count = 0; !this.#isAbandoned; count += 1) {
      let init = given;
      let response;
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
      const isFinal = !isRedirect || mode === "follow" && !response.headers.has("location");
      if (isFinal && !this.#isAbandoned) {
        return new Incoming(count > 0 ? restyle(response, { redirected: true }) : response, copy);
      }
      this.wasRedirected = true;
      if (response.body) new Source(response.body).cancel();
      const next = mode === "follow" && count < MAX_REDIRECTS && follow(hop, response, this.#request);
      if (!next || next.hasBody && !body.isComplete) break;
      hop = next;
    }
    return new TransportError("invalid-response");
  }
  /**
   * How much longer the server is owed when `timeoutMs` is up. The time that a request spent in a
   * full pool, or behind a pause of this process, is not the server's.
   */
  owedMs(timeoutMs, wasPaused) {
    const sentAt = this.#dispatch?.sentAt;
    if (sentAt === void 0 || !(wasPaused || this.#dispatch?.wasQueued)) return 0;
    return sentAt + timeoutMs - this.#clock.now();
  }
  /** Gives up on the response, and closes the request. */
  abandon() {
    let failure = "timeout";
    if (this.isUnsent) {
      const isShort = !this.#hasStarted || this.#dispatch?.isBehindOthers(this.#request.url);
      failure = isShort ? "shortage" : "connect";
    }
    this.#isAbandoned = true;
    this.#dispatch?.abort();
    this.#controller?.abort();
    return new TransportError(failure);
  }
  #prepare(hop, isBlind) {
    const { init: given, signal: theirs, signalOwner } = this.#outgoing;
    const { body } = this.#request;
    const init = {
      ...given,
      method: hop.method,
      headers: hop.headers,
      body: hop.hasBody ? body.payload() : null,
      redirect: isBlind ? given.redirect : "manual",
      signal: theirs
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
};
function follow(hop, { status: status2, headers: received }, edits) {
  const location = (received.get("location") ?? "").replace(
    /[\x80-\xff]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`
  );
  if (!URL.canParse(location, hop.url)) return void 0;
  const target = new URL(location, hop.url);
  if (!/^https?:$/.test(target.protocol)) return void 0;
  const method = hop.method?.toUpperCase() ?? "GET";
  const becomesGet = status2 === 303 ? method !== "GET" && method !== "HEAD" : status2 < 303 && method === "POST";
  const headers = { ...hop.headers };
  if (becomesGet) for (const name of BODY_HEADERS) delete headers[name];
  if (target.origin !== new URL(hop.url).origin) {
    for (const name of ORIGIN_HEADERS) delete headers[name];
    for (const [name] of edits.setHeaders) delete headers[name.toLowerCase()];
  }
  const url = target.href;
  return becomesGet ? { url, headers, method: "GET", hasBody: false } : { ...hop, url, headers };
}

// host/js/src/waiter.ts
var POLL_MS = runtime === "workerd" ? 10 : void 0;
var Waiter = class {
  #clock;
  #isWoken = false;
  #isAsleep = false;
  #endWait;
  /** Waits on `clock`. */
  constructor(clock) {
    this.#clock = clock;
  }
  /** Ends the sleep. An event hook can cause this before the sleep has begun. */
  wake() {
    this.#isWoken = true;
    if (this.#isAsleep && !POLL_MS) this.#endWait?.();
  }
  /** Ends whatever is being waited for, as if its time were up. */
  interrupt() {
    this.#isWoken = true;
    this.#endWait?.();
  }
  /** Sleeps until woken, or until the given time. */
  async sleep(until = Number.POSITIVE_INFINITY) {
    this.#isAsleep = true;
    while (!this.#isWoken) {
      const ms = until - this.#clock.now();
      const stretch = Math.min(ms, POLL_MS ?? ms);
      await this.#race(void 0, stretch, "wait");
      if (stretch === ms) break;
    }
    this.#isAsleep = false;
    this.#isWoken = false;
  }
  /** What `work` comes to, or `undefined` if it takes over `ms`. The work itself goes on. */
  within(ms, work) {
    return this.#race(work, ms, "limit");
  }
  #race(work, ms, kind) {
    return new Promise((resolve, reject) => {
      const end = (value) => {
        stopAlarm?.();
        resolve(value);
      };
      const stopAlarm = Number.isFinite(ms) ? this.#clock.alarm(Math.max(ms, 0), end, kind) : void 0;
      this.#endWait = end;
      work?.then(end, (error) => {
        stopAlarm?.();
        reject(error);
      });
    });
  }
};

// host/js/src/driver.ts
var STOPPED = /* @__PURE__ */ Symbol("stopped");
var SUCCEEDED = -1;
var NO_EDITS = { dropHeaders: [], setHeaders: [], splices: [] };
var Driver = class {
  id;
  /** What the last attempt came to. */
  last;
  #owner;
  #instance;
  #clock;
  #waiter;
  /** The attempt that has no response yet. */
  #exchange;
  #delivery;
  #isStopped = false;
  /** Nothing happens until {@link run}. */
  constructor(owner, instance) {
    this.id = instance.newId();
    this.#owner = owner;
    this.#instance = instance;
    this.#clock = owner.client.engine.clock;
    this.#waiter = new Waiter(this.#clock);
  }
  /** What the engine wakes. */
  get sleeper() {
    return this.#waiter;
  }
  /** Gives the call its place in line. Returns the first step, if that is known already. */
  enter(mayBegin) {
    const { client, outgoing } = this.#owner;
    const { method, url, body } = outgoing;
    const clientId = client.idIn(this.#instance);
    const headers = outgoing.headerLines();
    const now = this.#clock.now();
    if (!mayBegin || !body.isComplete) {
      this.#report((policy, id) => policy.enter(id, now, method, url, headers, clientId));
      if (body.isComplete) this.#arrive();
      return void 0;
    }
    const text = body.smallText();
    const timeoutMs = this.#report(
      (policy, id) => policy.begin(id, now, method, url, headers, text, body.size, clientId)
    );
    return timeoutMs > 0 ? { tag: "send", val: { timeoutMs, ...NO_EDITS } } : void 0;
  }
  /** Sees the call through, starting with a step or once a promise resolves. It never rejects. */
  async run(first) {
    const owner = this.#owner;
    try {
      if (first instanceof Promise) await this.#waiter.within(Number.POSITIVE_INFINITY, first);
      const known = first instanceof Promise ? void 0 : first;
      for (let step = known ?? this.#next(); ; step = this.#next()) {
        if (step.tag === "done") return owner.conclude(this, step.val);
        const work = this.#perform(step);
        if (work && await work === true) return owner.conclude(this);
      }
    } catch (error) {
      if (!this.#isStopped) owner.abort(error);
    }
  }
  /** Stops for good, and closes whatever request is open. Returns whether one had yet to leave. */
  stop() {
    this.#isStopped = true;
    this.#instance.forget(this.id);
    this.#waiter.interrupt();
    const isUnsent = this.#exchange?.isUnsent ?? false;
    this.#exchange?.abandon();
    this.discardLast();
    return isUnsent;
  }
  /** Lets go of the last attempt's response. */
  discardLast() {
    if (this.last instanceof Incoming) this.last.discard();
    this.last = void 0;
  }
  /** Carries out a step. One that takes time gives a promise, of `true` for a first-try success. */
  #perform(step) {
    const owner = this.#owner;
    const { body } = owner.outgoing;
    switch (step.tag) {
      case "send":
        return this.#send(step.val);
      case "inspect":
        return this.#inspect(step.val.until - this.#clock.now(), step.val.maxBytes > 0);
      case "wait":
        return this.#waiter.sleep(step.val);
      case "collect":
        return this.#collect(step.val);
      case "store":
        return this.#swap(step);
      case "search": {
        const offsets = Uint32Array.from(take(body.search(step.val.text), step.val.most));
        this.#report((policy, id) => policy.found(id, offsets));
        break;
      }
      case "read": {
        const texts = step.val.map((span) => body.read(span));
        this.#report((policy, id) => policy.supply(id, texts));
        break;
      }
      case "fork":
        owner.fork(this);
        break;
      case "keep-alive":
        owner.keepAlive(this.#incoming(), step.val);
        break;
      case "deliver":
        this.#delivery = owner.deliver(this.#incoming(), step.val);
        break;
    }
    return void 0;
  }
  async #collect({ until, maxBytes }) {
    const { body } = this.#owner.outgoing;
    await this.#waiter.within(until - this.#clock.now(), body.collect(maxBytes));
    body.pause();
    this.#arrive();
  }
  #arrive() {
    const { body } = this.#owner.outgoing;
    const text = body.smallText();
    this.#report((policy, id) => policy.arrive(id, text, body.size, body.isComplete));
  }
  async #swap({ val: swap }) {
    const { store } = this.#owner.client;
    const swapped = await store?.swap(swap) ?? { tag: "failed", val: "there is no store" };
    this.#report((policy, id) => policy.stored(id, swapped));
  }
  /** Makes one attempt, and reports on it. */
  async #send(attempt) {
    const owner = this.#owner;
    const { client, outgoing, trace } = owner;
    this.discardLast();
    const request = outgoing.edited(attempt);
    const exchange = new Exchange(client.transport, outgoing, request, this.#clock);
    this.#exchange = exchange;
    owner.attempts += 1;
    const { timeoutMs } = attempt;
    const due = this.#clock.now() + timeoutMs;
    const work = trace ? trace.attempt(this.id, request.url, exchange) : exchange.run();
    let result = await this.#waiter.within(timeoutMs, work);
    if (!result && !this.#isStopped) {
      const owedMs = exchange.owedMs(timeoutMs, this.#clock.now() - due > PAUSE_MS);
      if (owedMs > 0) result = await this.#waiter.within(owedMs, work);
    }
    if (this.#isStopped) throw STOPPED;
    this.#exchange = void 0;
    this.last = result ??= exchange.abandon();
    if (exchange.wasRedirected) this.#report((policy, id) => policy.redirected(id));
    if (result instanceof TransportError) {
      const { failure } = result;
      this.#report((policy, id) => policy.fail(id, failure));
      return false;
    }
    const { status: status2 } = result.response;
    const headers = result.headerLines();
    const now = this.#clock.now();
    if (client.onEvent || trace) {
      this.#report((policy, id) => policy.observe(id, now, status2, headers));
      return false;
    }
    if (this.#report((policy, id) => policy.finish(id, now, status2, headers))) return true;
    const ms = this.#report((policy, id) => policy.relay(id, now, 0, "", "open"));
    return ms > 0 ? this.#inspect(ms, true) : ms === SUCCEEDED;
  }
  /** Shows the policy the response body for as long as it asks, and passes on a delivered one. */
  async #inspect(firstMs, wantsText) {
    const incoming = this.#incoming();
    const delivery = this.#delivery;
    const whole = delivery ? void 0 : incoming.takeWholeText();
    if (whole !== void 0) {
      const [now, text] = [this.#clock.now(), wantsText ? whole : ""];
      return this.#report((policy, id) => policy.relay(id, now, 0, text, "ended")) === SUCCEEDED;
    }
    let ms = firstMs;
    do {
      const backlog = delivery?.backlog();
      if (backlog) await this.#waiter.within(Number.POSITIVE_INFINITY, backlog);
      const asked = this.#clock.now();
      const stretch = await incoming.read(this.#waiter, ms);
      delivery?.write(incoming.takeKept());
      const [now, text] = [this.#clock.now(), wantsText ? incoming.textOf(stretch) : ""];
      ms = this.#report((policy, id) => policy.relay(id, now, now - asked, text, stretch.flow));
    } while (ms > 0);
    return ms === SUCCEEDED;
  }
  #incoming() {
    if (this.last instanceof Incoming) return this.last;
    throw new Error("the policy asked about a response that it was not told of");
  }
  #next() {
    if (this.#isStopped) throw STOPPED;
    const step = this.#owner.next(this);
    if (this.#isStopped) throw STOPPED;
    return step;
  }
  #report(report) {
    if (this.#isStopped) throw STOPPED;
    return this.#instance.run((policy) => report(policy, this.id));
  }
};
function* take(items, most) {
  let left = most;
  for (const item of left > 0 ? items : []) {
    yield item;
    if (--left === 0) return;
  }
}

// host/js/src/store/link.ts
var TICK_MS = 250;
var PATIENCE_MS = 1e4;
var LOAD_MS = 1e3;
var NEVER = 1e15;
var SHARES_WORK = runtime !== "workerd";
var Link = class {
  #store;
  #current;
  #onClose;
  #users = 0;
  #ticker;
  /** The instance that has been given the store's entries, or is waiting for them. */
  #loaded;
  #loading;
  #tickedAt = Number.NEGATIVE_INFINITY;
  #needsAll = true;
  #isReading = false;
  /** The swaps that wait for the next commit. */
  #swaps = [];
  #isCommitting = false;
  /** The entries that have yet to be written. */
  #unwritten = /* @__PURE__ */ new Map();
  #isWriting = false;
  #failing = /* @__PURE__ */ new Set();
  /** `current` gives the engine's instance. `onClose` follows the last {@link release}. */
  constructor(store, current, onClose) {
    this.#store = store;
    this.#current = current;
    this.#onClose = onClose;
  }
  /** Counts a client. */
  retain() {
    this.#users += 1;
  }
  /** Counts a client out. */
  release() {
    if (--this.#users > 0) return;
    clearInterval(this.#ticker);
    this.#onClose();
  }
  /** Gives an instance what is in the store, once. A call must wait for the promise, if any. */
  loadInto(instance) {
    if (this.#loaded !== instance) {
      this.#loaded = instance;
      this.#needsAll = true;
      instance.share(true);
    } else if (SHARES_WORK) {
      return this.#loading;
    } else if (!this.#needsAll && !this.#isTickDue()) {
      return void 0;
    }
    if (SHARES_WORK) this.#ticker ??= setInterval(() => this.#tick(), TICK_MS);
    else this.#beat(instance);
    Object(this.#ticker).unref?.();
    const loaded = () => {
      this.#loading = void 0;
    };
    this.#loading = within(LOAD_MS, this.#read(instance)).then(loaded, loaded);
    return this.#loading;
  }
  /** Ticks if that is due, where the link has no timer of its own. */
  pulse() {
    if (!SHARES_WORK && this.#isTickDue()) this.#tick();
  }
  /** Makes a swap, together with the others that come in this turn of the event loop. */
  swap(swap) {
    return new Promise((answer) => {
      this.#swaps.push({ swap, answer });
      if (!SHARES_WORK) this.#commit();
      else if (!this.#isCommitting) later(() => this.#commit());
      this.#isCommitting = true;
    });
  }
  /** Writes a call's result. Its caller is answered even if that fails. */
  async record(swap) {
    await this.swap(swap);
  }
  /** Writes entries, before the caller whose turn gave them can hear of its outcome and exit. */
  put(entries) {
    for (const { key, value, ttlMs } of entries) {
      this.#unwritten.set(key, { key, value, expires: expiryOf(ttlMs) });
    }
    if (SHARES_WORK && this.#isWriting || this.#unwritten.size === 0) return;
    this.#isWriting = true;
    queueMicrotask(() => this.#write());
  }
  async #commit() {
    const group = this.#swaps.splice(0);
    const swaps = group.map(({ swap: { key, expected, value, ttlMs } }) => {
      return { key, expected, value, expires: expiryOf(ttlMs) };
    });
    let results;
    try {
      const values = await this.#attempt("record a key", () => this.#store.swap(swaps));
      const isValid2 = values.every((value) => typeof (value ?? "") === "string");
      if (!isValid2 || values.length !== swaps.length) {
        throw new TypeError("the store's swap must return a string or undefined for each swap");
      }
      results = values.map((value) => ({ tag: "was", val: value ?? void 0 }));
    } catch (error) {
      results = group.map(() => ({ tag: "failed", val: messageOf(error) }));
    }
    for (const [index, result] of results.entries()) group[index]?.answer(result);
    this.#isCommitting = this.#swaps.length > 0;
    if (this.#isCommitting) later(() => this.#commit());
  }
  async #write() {
    try {
      while (this.#unwritten.size > 0) {
        const entries = [...this.#unwritten.values()];
        await this.#attempt("share holds", () => this.#store.put(entries));
        for (const entry of entries) {
          if (this.#unwritten.get(entry.key) === entry) this.#unwritten.delete(entry.key);
        }
      }
    } catch {
      for (const { key, expires } of this.#unwritten.values()) {
        if (expires <= Date.now()) this.#unwritten.delete(key);
      }
    }
    this.#isWriting = false;
  }
  async #read(instance) {
    this.#isReading = true;
    try {
      const all = this.#needsAll;
      const stored = await this.#attempt("read holds", () => this.#store.read(all));
      const now = Date.now();
      const entries = stored.map(({ key, value, expires }) => ({
        key: `${key}`,
        value: `${value}`,
        ttlMs: expires - now
      })).filter(({ ttlMs }) => ttlMs > 0);
      if (entries.length > 0) instance.merge(entries);
      if (all && instance === this.#loaded) this.#needsAll = false;
    } finally {
      this.#isReading = false;
    }
  }
  /** Shows other processes that this one is alive. */
  #beat(instance) {
    this.#tickedAt = Date.now();
    instance.share(false);
  }
  #isTickDue() {
    return Date.now() - this.#tickedAt >= TICK_MS;
  }
  async #tick() {
    try {
      const instance = this.#current();
      if (instance !== this.#loaded) return await this.loadInto(instance);
      this.#beat(instance);
      if (!SHARES_WORK || !this.#isReading) await this.#read(instance);
    } catch {
    }
  }
  /** Runs an operation of the store, and logs the first of a run of failures. */
  async #attempt(purpose, operation) {
    try {
      const result = await within(PATIENCE_MS, operation());
      this.#failing.delete(purpose);
      return result;
    } catch (error) {
      if (!this.#failing.has(purpose)) {
        console.error(`reprise: the store could not ${purpose}: ${messageOf(error)}`);
      }
      this.#failing.add(purpose);
      throw error;
    }
  }
};
function within(ms, work) {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`it gave no answer in ${ms / 1e3} s`)), ms);
    Promise.resolve(work).then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
function expiryOf(ttlMs) {
  return Math.min(Date.now() + ttlMs, NEVER);
}
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

// host/js/src/store/sqlite.ts
var APPLICATION_ID = 1919971955;
var VERSION = 1;
var SCHEMA = `
  CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL NOT NULL);
  CREATE TABLE entries (seq INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, value TEXT NOT NULL, expires REAL NOT NULL);
  CREATE INDEX records_expires ON records (expires);
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${VERSION};`;
var STATEMENTS = {
  get: "SELECT value FROM records WHERE key = ? AND expires > ?",
  set: "INSERT OR REPLACE INTO records (key, value, expires) VALUES (?, ?, ?)",
  put: "INSERT OR REPLACE INTO entries (key, value, expires) VALUES (?, ?, ?)",
  read: "SELECT seq, key, value, expires FROM entries WHERE seq > ? ORDER BY seq",
  // The limit keeps one sweep from blocking the event loop.
  sweepRecords: `DELETE FROM records WHERE rowid IN
    (SELECT rowid FROM records WHERE expires <= ? LIMIT 5000)`,
  sweepEntries: "DELETE FROM entries WHERE expires <= ?"
};
var [BUSY_MS, BUSY_STEP_MS] = [5e3, 2];
var SQLITE_BUSY = 5;
var SWEEP_MS = 1e3;
var SqliteStore = class {
  #path;
  #database;
  #statements;
  #lastSeq = 0;
  #sweepAt = 0;
  /**
   * Makes the file if it is missing, and gives the name that all paths to it share.
   *
   * @throws {StoreError} If there can be no such file.
   */
  static identify(path) {
    const fs = node?.getBuiltinModule("node:fs");
    if (!fs || !node?.getBuiltinModule("node:sqlite")) {
      throw new StoreError(
        "a store in a file needs node:sqlite, which comes with Node 22.13 and later; upgrade, or pass a store of your own"
      );
    }
    try {
      if (!fs.existsSync(path)) fs.closeSync(fs.openSync(path, "a", 384));
      return fs.realpathSync(path);
    } catch (error) {
      throw unusable(path, error);
    }
  }
  /** @throws {StoreError} If the file is damaged, locked, or not a store of this version. */
  constructor(path) {
    this.#path = path;
    let database;
    try {
      const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
      const opened = new DatabaseSync(path);
      database = opened;
      prepareFile(opened, path);
      const statements = Object.entries(STATEMENTS).map(([name, sql]) => [
        name,
        opened.prepare(sql)
      ]);
      this.#statements = Object.fromEntries(statements);
      this.#database = opened;
      opened.exec("PRAGMA busy_timeout = 0");
    } catch (error) {
      database?.close();
      throw unusable(path, error);
    }
  }
  /** See {@link Store.swap}. The swaps are one transaction, and so cost one flush of the disk. */
  swap(swaps) {
    const { get, set } = this.#statements;
    return this.#write(
      (now) => swaps.map(({ key, expected, value, expires }) => {
        const was = get.get(key, now)?.value;
        if (value !== void 0 && was === expected) set.run(key, value, expires);
        return was;
      })
    );
  }
  /** See {@link Store.put}. */
  put(entries) {
    return this.#write(() => {
      for (const { key, value, expires } of entries) this.#statements.put.run(key, value, expires);
    });
  }
  /** See {@link Store.read}. */
  read(all) {
    return this.#patiently(() => {
      const rows = this.#statements.read.all(all ? 0 : this.#lastSeq);
      const entries = rows;
      this.#lastSeq = entries.at(-1)?.seq ?? this.#lastSeq;
      return entries;
    });
  }
  /** Closes the connection. */
  close() {
    this.#database.close();
  }
  #write(work) {
    return this.#patiently(
      () => transact(this.#database, () => {
        const now = Date.now();
        if (now >= this.#sweepAt) {
          this.#sweepAt = now + SWEEP_MS;
          this.#statements.sweepRecords.run(now);
          this.#statements.sweepEntries.run(now);
        }
        return work(now);
      })
    );
  }
  async #patiently(work) {
    for (const until = performance.now() + BUSY_MS; ; ) {
      try {
        return work();
      } catch (error) {
        if (!isBusy(error) || performance.now() > until) throw unusable(this.#path, error);
      }
      await new Promise((resolve) => setTimeout(resolve, BUSY_STEP_MS));
    }
  }
};
function prepareFile(database, path) {
  database.exec(`PRAGMA busy_timeout = ${BUSY_MS}; PRAGMA synchronous = FULL`);
  if (isEmpty(database)) {
    process.getBuiltinModule("node:fs").chmodSync(path, 384);
    transact(database, () => isEmpty(database) && database.exec(SCHEMA));
  }
  for (const until = performance.now() + BUSY_MS; ; ) {
    try {
      database.exec("PRAGMA journal_mode = WAL");
      return;
    } catch (error) {
      if (!isBusy(error) || performance.now() > until) throw error;
    }
  }
}
function isEmpty(database) {
  const query = `SELECT application_id AS id, user_version AS version,
    (SELECT count(*) FROM sqlite_schema) AS objects FROM pragma_application_id, pragma_user_version`;
  const { id, version, objects } = database.prepare(query).get();
  if (id === 0 && version === 0 && objects === 0) return true;
  if (id !== APPLICATION_ID) throw new Error("it is another program's database");
  if (version === VERSION) return false;
  throw new Error(`it has version ${version}, and this reprise knows only version ${VERSION}`);
}
function transact(database, work) {
  database.exec("BEGIN IMMEDIATE");
  try {
    const result = work();
    database.exec("COMMIT");
    return result;
  } catch (error) {
    try {
      database.exec("ROLLBACK");
    } catch {
    }
    throw error;
  }
}
function isBusy(error) {
  return (Object(error).errcode & 255) === SQLITE_BUSY;
}
function unusable(path, cause) {
  return new StoreError(`the store ${path} cannot be used: ${Object(cause).message}`, { cause });
}

// host/js/src/engine.ts
var Trapped = class extends Error {
};
var Engine = class _Engine {
  /** It outlives its clients, so that a client made for each request still honours holds. */
  static shared = new _Engine();
  /** The time that every instance is told. */
  clock;
  /** The open stores, by the file's path or the user's object. */
  #links = /* @__PURE__ */ new Map();
  #seed;
  #instance;
  /** The thread's engine, unless the options ask for another. */
  static for({ isolated, clock, seed }) {
    return isolated || clock || seed !== void 0 ? new _Engine(clock, seed) : _Engine.shared;
  }
  constructor(clock = systemClock, seed) {
    this.clock = clock;
    this.#seed = seed;
  }
  /** The instance for new calls. */
  current() {
    if (!this.#instance || this.#instance.trap) {
      const publish = (entries) => {
        for (const link of this.#links.values()) link.put(entries);
      };
      this.#instance = new Instance(startPolicy({ opaque: "" }, this.#seed), this.clock, publish);
      this.#seed = void 0;
    }
    return this.#instance;
  }
  /** Why calls are slow. */
  status() {
    return JSON.parse(this.current().run((policy) => policy.status(this.clock.now())));
  }
  /**
   * Opens a store, or joins the clients that have it open. It stays open until each has released it.
   *
   * @throws {StoreError} If the file cannot be used.
   */
  link(store) {
    const name = typeof store === "string" ? SqliteStore.identify(store) : store;
    let link = this.#links.get(name);
    if (!link) {
      const opened = typeof name === "string" ? new SqliteStore(name) : name;
      const close2 = () => {
        this.#links.delete(name);
        if (opened instanceof SqliteStore) opened.close();
      };
      link = new Link(opened, () => this.current(), close2);
      this.#links.set(name, link);
    }
    link.retain();
    return link;
  }
};
var Instance = class {
  /** Set once it has failed, which is for good. */
  trap;
  #policy;
  #clock;
  #publish;
  #sleepers = /* @__PURE__ */ new Map();
  #lastId = 0;
  /** Takes over a policy that has been started. What it has to tell others goes to `publish`. */
  constructor(policy, clock, publish) {
    this.#policy = policy;
    this.#clock = clock;
    this.#publish = publish;
  }
  /** A name for a new call. */
  newId() {
    this.#lastId = this.#lastId + 1 >>> 0;
    return this.#lastId;
  }
  /**
   * Calls into the component.
   *
   * @throws {Trapped} If it traps, or has before.
   */
  run(act) {
    if (this.trap) throw this.trap;
    try {
      return act(this.#policy);
    } catch (cause) {
      this.trap = new Trapped("the policy component failed", { cause });
      this.wake([...this.#sleepers.keys()]);
      throw this.trap;
    }
  }
  /** Takes a turn for a call, notes its sleeper if it is to wait, and wakes whom the turn names. */
  turn(ask, id, sleeper) {
    const turn = this.run((policy) => policy[ask](id, this.#clock.now()));
    if (sleeper && turn.step.tag === "wait") this.#sleepers.set(id, sleeper);
    else this.forget(id);
    if (turn.entries.length > 0) this.#publish(turn.entries);
    this.wake(turn.wake);
    return turn;
  }
  /** Ends the waits of these calls. */
  wake(ids) {
    for (const id of ids) {
      this.#sleepers.get(id)?.wake();
      this.forget(id);
    }
  }
  /** Lets go of a call's sleeper. */
  forget(id) {
    this.#sleepers.delete(id);
  }
  /** See {@link Sharer.share}. */
  share(all) {
    this.#publish(this.run((policy) => policy.share(this.#clock.now(), all)));
  }
  /** See {@link Sharer.merge}. */
  merge(entries) {
    this.wake(this.run((policy) => policy.merge(this.#clock.now(), entries)));
  }
};

// host/js/src/events.ts
function toEvent(event) {
  const waitedMs = event.kind === "outcome" ? Object.fromEntries(event.waitedMs) : void 0;
  return { ...event, waitedMs };
}

// host/js/src/lease.ts
var RENEW_MS = 250;
var PATIENCE_MS2 = 1e3;
var leases = /* @__PURE__ */ new Set();
var Lease = class {
  /** Whether another call has taken this one for dead. */
  isLost = false;
  #holder;
  #timer;
  #checkAt = 0;
  #isSuspect = false;
  /** Takes a lease, which only workerd needs. */
  constructor(holder) {
    this.#holder = holder;
    this.#timer = setInterval(() => {
      if (this.isLost) return holder.onLost();
      this.#renew();
      holder.onRenewal();
    }, RENEW_MS);
    this.#renew();
  }
  /** Ends it, with its call. */
  release() {
    clearInterval(this.#timer);
    leases.delete(this);
  }
  #renew() {
    const now = Date.now();
    this.#postpone(now, false);
    for (const other of leases) {
      if (other.#checkAt > now) break;
      if (other.#isSuspect) other.#lose();
      else other.#postpone(now, true);
    }
  }
  #postpone(now, isSuspect) {
    this.#checkAt = now + PATIENCE_MS2;
    this.#isSuspect = isSuspect;
    leases.delete(this);
    leases.add(this);
  }
  #lose() {
    leases.delete(this);
    this.isLost = true;
    this.#holder.evict();
  }
};

// host/js/src/tracing.ts
var API = /* @__PURE__ */ Symbol.for("opentelemetry.js.api.1");
var SPAN = /* @__PURE__ */ Symbol.for("OpenTelemetry Context Key SPAN");
var [INTERNAL, CLIENT] = [0, 2];
var ERROR = { code: 2 };
var CallTrace = class _CallTrace {
  #api;
  #tracer;
  #method;
  #span;
  #context;
  /** The wait or attempt that each of the call's ids is in. */
  #open = /* @__PURE__ */ new Map();
  #sent = 0;
  #reason;
  /** Starts a call's span, if the application has registered a tracer provider. */
  static start({ method, url }) {
    const api = Reflect.get(globalThis, API);
    return api?.trace && new _CallTrace(api, api.trace.getTracer("reprise-retry"), method, url);
  }
  constructor(api, tracer, method, url) {
    this.#api = api;
    this.#tracer = tracer;
    this.#method = method;
    const parent = api.context?.active() ?? contextOf(/* @__PURE__ */ new Map());
    const attributes = this.#describe(url);
    this.#span = tracer.startSpan(`reprise ${method}`, { kind: INTERNAL, attributes }, parent);
    this.#context = parent.setValue(SPAN, this.#span);
  }
  /** Runs an attempt under a span, which lasts until the attempt's body is done with. */
  async attempt(id, url, exchange) {
    const resends = { "http.request.resend_count": this.#sent++ || void 0 };
    const span = this.#begin(id, this.#method, CLIENT, { ...this.#describe(url), ...resends });
    const run = () => exchange.run();
    const result = await (this.#api.context?.with(this.#context.setValue(SPAN, span), run) ?? run());
    if (this.#open.get(id)?.span !== span) return result;
    if (result instanceof TransportError) {
      fail(span, result.failure);
    } else {
      const { status: status2 } = result.response;
      span.setAttributes({ "http.response.status_code": status2 });
      if (status2 >= 400) fail(span, String(status2));
    }
    return result;
  }
  /** Takes in one of the call's events. It comes before the step of its turn. */
  note({ kind, reason, outcome, ...event }) {
    this.#reason = reason;
    if (kind === "retry") {
      const attempts = [...this.#open.values()].filter(({ waitsFor }) => !waitsFor);
      const [only] = attempts.length === 1 && (event.status ?? 0) < 400 ? attempts : [];
      if (only) fail(only.span, reason);
    }
    if (kind !== "outcome") return;
    if (event.route) this.#span.updateName(`reprise ${event.route}`);
    this.#span.setAttributes({
      "http.response.status_code": event.status,
      "reprise.outcome": outcome,
      "reprise.reason": reason,
      "reprise.attempts": event.attempt,
      "reprise.provider": event.provider,
      "reprise.tag": event.tag,
      "reprise.target": event.target,
      "reprise.model": event.model,
      "reprise.rule": event.rule
    });
    if (outcome !== "ok") fail(this.#span, reason);
  }
  /** Opens or closes a wait. Waits that follow one another for one reason are one span. */
  stepped(id, step) {
    const waitsFor = this.#open.get(id)?.waitsFor;
    if (step !== "wait") {
      if (waitsFor) this.#finish(id);
    } else if (this.#reason && waitsFor !== this.#reason) {
      const span = this.#begin(id, "reprise wait", INTERNAL, { "reprise.reason": this.#reason });
      this.#open.set(id, { span, waitsFor: this.#reason });
    }
  }
  /** Ends every span. */
  end() {
    for (const id of this.#open.keys()) this.#finish(id);
    this.#span.end();
  }
  #begin(id, name, kind, attributes) {
    this.#finish(id);
    const span = this.#tracer.startSpan(name, { kind, attributes }, this.#context);
    this.#open.set(id, { span });
    return span;
  }
  #finish(id) {
    this.#open.get(id)?.span.end();
    this.#open.delete(id);
  }
  #describe(url) {
    const { hostname, port, protocol } = new URL(url);
    return {
      "http.request.method": this.#method,
      "url.scheme": protocol.slice(0, -1),
      "server.address": hostname,
      "server.port": Number(port || (protocol === "https:" ? 443 : 80))
    };
  }
};
function fail(span, type) {
  span.setAttributes({ "error.type": type });
  span.setStatus(ERROR);
}
function contextOf(values) {
  return {
    getValue: (key) => values.get(key),
    setValue: (key, value) => contextOf(new Map(values).set(key, value))
  };
}

// host/js/src/call.ts
var Call = class {
  client;
  outgoing;
  trace;
  attempts = 0;
  #instance;
  #drivers = [];
  #pending;
  #delivery;
  /** The headers of the `deliver` step, once that has come. */
  #deliveredWith;
  /** The writing of the call's result to the store. */
  #recording;
  /** Set when the policy has ended the call. */
  #ending;
  #isOver = false;
  #lease;
  #unwatch;
  #stopKeepAlive;
  /** Nothing happens until {@link run}. */
  constructor(client, outgoing) {
    this.client = client;
    this.outgoing = outgoing;
    this.trace = CallTrace.start(outgoing);
  }
  /** Takes the call's place in line before it returns, and then sees the call through. */
  run() {
    const response = new Promise((resolve, reject) => {
      this.#pending = { resolve, reject };
    });
    this.client.callStarted();
    try {
      this.#start();
    } catch (error) {
      this.abort(error);
    }
    return response;
  }
  #start() {
    const { signal } = this.outgoing;
    this.#instance = this.client.engine.current();
    const loading = this.client.store?.loadInto(this.#instance);
    const driver = new Driver(this, this.#instance);
    this.#drivers.push(driver);
    const step = driver.enter(!loading && !signal?.aborted);
    signal?.throwIfAborted();
    this.#unwatch = signal && watch(signal, () => this.abort(signal.reason));
    if (runtime === "workerd") {
      this.#lease = new Lease({
        onRenewal: () => this.client.store?.pulse(),
        evict: () => this.#cancel(),
        onLost: () => this.abort(new Error("the worker's request stopped running"))
      });
    }
    driver.run(loading ?? step);
  }
  /** See {@link Owner.next}. */
  next(driver) {
    const turn = this.#home().turn("next", driver.id, driver.sleeper);
    const { tag } = turn.step;
    if (tag === "deliver" || tag === "done") this.#award(driver);
    this.#absorb(turn);
    this.trace?.stepped(driver.id, tag);
    return turn.step;
  }
  /** See {@link Owner.fork}. */
  fork(driver) {
    const second = new Driver(this, this.#home());
    this.#home().run((policy) => policy.fork(driver.id, second.id));
    this.#drivers.push(second);
    second.run(Promise.resolve());
  }
  /** See {@link Owner.keepAlive}. */
  keepAlive(incoming, { text, everyMs }) {
    if (!this.outgoing.signal) return;
    const delivery = this.#openBody(incoming, []);
    const write = () => {
      delivery.write([encode(text)]);
      this.#stopKeepAlive = this.client.engine.clock.alarm(everyMs, write, "wait");
    };
    write();
  }
  /** See {@link Owner.deliver}. */
  deliver(incoming, headers) {
    this.#stopKeepAlive?.();
    this.#deliveredWith = headers;
    if (!this.#delivery && incoming.isWhole) return void 0;
    const delivery = this.#delivery ?? this.#openBody(incoming, headers);
    delivery.write(incoming.takeKept());
    return delivery;
  }
  /** See {@link Owner.conclude}. */
  conclude(driver, conclusion) {
    this.#award(driver);
    this.#close();
    this.trace?.end();
    if (this.#recording) this.#recording.then(() => this.#answer(driver, conclusion));
    else this.#answer(driver, conclusion);
  }
  /** See {@link Owner.abort}. */
  abort(error) {
    if (this.#isOver || this.#ending && !this.#lease?.isLost) return;
    const [first] = this.#drivers;
    if (error instanceof Trapped && first && this.#deliveredWith) {
      this.conclude(first);
      return;
    }
    this.#close();
    const unsent = this.#drivers.filter((driver) => driver.stop());
    const ending = this.#cancel(unsent);
    this.trace?.end();
    const { signal } = this.outgoing;
    const isAborted = signal?.aborted && !(error instanceof Trapped);
    const marked = isAborted ? markAborted(signal.reason, ending) : void 0;
    this.#pending?.reject(isAborted ? marked : new CallError(ending, error));
    this.#pending = void 0;
    this.#delivery?.end({ error: isAborted ? marked : bodyError(ending, error) });
    if (this.#recording) this.#recording.then(() => this.client.callEnded());
    else this.client.callEnded();
  }
  /** Frees the call's place, and says how it ended, even if the policy no longer can. */
  #cancel(unsent = []) {
    const [driver] = this.#drivers;
    try {
      for (const { id } of unsent) this.#home().run((policy) => policy.fail(id, "unsent"));
      while (driver && !this.#ending) {
        const turn = this.#home().turn("cancel", driver.id);
        this.#absorb(turn);
        if (turn.step.tag !== "read") break;
        const texts = turn.step.val.map((span) => this.outgoing.body.read(span));
        this.#home().run((policy) => policy.supply(driver.id, texts));
      }
    } catch (error) {
      if (!(error instanceof Trapped)) throw error;
    }
    const { attempts } = this;
    const outcome = attempts > 0 ? "unknown" : "exhausted";
    return this.#ending ?? { outcome, reason: "policy-failed", attempts };
  }
  /** Acts on what a turn says about the call as a whole. */
  #absorb({ step, events }) {
    const { store, onEvent } = this.client;
    if (step.tag === "done") {
      this.#ending = step.val;
      this.#recording = step.val.swap && store?.record(step.val.swap);
    }
    for (const event of events) {
      this.trace?.note(event);
      try {
        onEvent?.(toEvent(event));
      } catch (error) {
        console.error("reprise: onEvent threw", error);
      }
    }
  }
  /** Gives the call to one driver, and cancels the other's request. */
  #award(winner) {
    if (this.#drivers.length === 1) return;
    for (const driver of this.#drivers) if (driver !== winner) driver.stop();
    this.#drivers = [winner];
  }
  #close() {
    this.#isOver = true;
    this.#unwatch?.();
    this.#stopKeepAlive?.();
    this.#lease?.release();
    this.outgoing.body.release();
  }
  #answer(driver, conclusion) {
    const [{ last }, headers] = [driver, this.#deliveredWith];
    try {
      const isFailed = conclusion !== void 0 && conclusion.outcome !== "ok";
      if (isFailed && headers && !this.#delivery && last instanceof Incoming) {
        this.#openBody(last, headers).write(last.takeKept());
      }
      if (this.#delivery) this.#endBody(this.#delivery, driver, conclusion);
      else this.#pending?.resolve(this.#responseOf(driver, conclusion));
    } catch (error) {
      this.#pending?.reject(error);
    }
    this.#pending = void 0;
    this.client.callEnded();
  }
  #responseOf(driver, conclusion) {
    if (conclusion?.reply && !this.#deliveredWith) {
      driver.discardLast();
      return worded(conclusion.reply, conclusion.headers, this.outgoing.url);
    }
    const headers = this.#deliveredWith ?? conclusion?.headers ?? [];
    if (driver.last instanceof Incoming) return driver.last.toResponse(headers);
    const { outcome, reason, attempts, waitMs } = this.#cancel();
    const ending = { outcome, reason, attempts, waitMs };
    throw new CallError(ending, driver.last && Object.assign(driver.last, ending));
  }
  #openBody(incoming, headers) {
    const delivery = new Delivery(this.outgoing.signal, (reason) => this.abort(reason));
    this.#delivery = delivery;
    this.#pending?.resolve(incoming.toResponse(headers, delivery.open()));
    this.#pending = void 0;
    return delivery;
  }
  #endBody(delivery, driver, conclusion) {
    const { last } = driver;
    if (conclusion && conclusion.outcome !== "ok") {
      const broke = last instanceof Incoming && last.error && new TransportError("reset", last.error);
      if (conclusion.lastWords) delivery.write([encode(conclusion.lastWords)]);
      const cause = last instanceof TransportError ? last : broke || void 0;
      delivery.end({ error: bodyError(conclusion, cause) });
      driver.discardLast();
    } else if (last instanceof Incoming && !conclusion?.reply) {
      delivery.write(last.takeKept());
      const isWhole = last.error !== void 0 && !this.#instance?.trap;
      delivery.end({ rest: isWhole ? void 0 : last.source() });
    } else {
      delivery.write([encode(conclusion?.reply?.body ?? "")]);
      delivery.end({ rest: void 0 });
      driver.discardLast();
    }
  }
  #home() {
    if (!this.#instance) throw new Trapped("the policy component could not be started");
    return this.#instance;
  }
};

// host/js/src/transport/resends.ts
var unpooled;
function forbidResends(init, isHarmless) {
  if (runtime === "bun") {
    const isResent = !/^(POST|PATCH)$/i.test(init.method ?? "GET");
    if (isResent && !isHarmless()) init.keepalive = false;
  } else if (runtime === "deno") {
    const { body } = init;
    if (typeof body === "string" || ArrayBuffer.isView(body)) {
      init.body = new Blob([body]);
    }
    const isEmpty2 = !init.body || init.body instanceof Blob && init.body.size === 0;
    if (isEmpty2 && !("client" in init) && !isHarmless()) {
      const deno = Reflect.get(globalThis, "Deno");
      unpooled ??= deno.createHttpClient({ poolMaxIdlePerHost: 0 });
      Object.assign(init, { client: unpooled });
    }
  }
}

// host/js/src/transport/transport.ts
var FRESH_MS = 5;
var MAX_TURNS = 4;
var polledAt = Number.NEGATIVE_INFINITY;
var polling;
var Transport = class {
  send;
  /** Whether it is Node's own, whose requests can be watched and stopped without a signal. */
  isBuiltIn;
  /** Whether it has sockets, as a test's mock has not. */
  #hasSockets;
  #settings;
  /** `settings` are those of the client. */
  constructor(send, settings) {
    this.send = send;
    this.#settings = settings;
    this.isBuiltIn = isBuiltIn(send);
    this.#hasSockets = this.isBuiltIn;
  }
  /**
   * What a request should wait for before it takes a pooled connection, if anything.
   *
   * A connection that the server closed while the event loop was blocked looks open until the loop
   * reads it. A request written to it is lost, with no proof that it was not processed.
   */
  readiness() {
    if (!this.#hasSockets || !node || runtime === "workerd") return void 0;
    if (!polling && performance.now() - polledAt < FRESH_MS) return void 0;
    polling ??= poll();
    return polling;
  }
  /** Keeps the runtime from resending, on its own, a request that must not be repeated. */
  secure(init, outgoing) {
    forbidResends(init, () => isRepeatable(this.#settings, outgoing));
  }
  /**
   * Learns from the response to a request that started at `startedAt`, by `performance.now`. Sockets
   * have been read since then, though other work may have blocked the loop after that.
   */
  answered(response, startedAt) {
    this.#hasSockets ||= Boolean(response.url);
    if (this.#hasSockets) polledAt = Math.max(polledAt, startedAt);
  }
};
async function poll() {
  const turn = () => new Promise((resolve) => later(resolve));
  await turn();
  for (let left = MAX_TURNS; left > 0; left -= 1) {
    polledAt = performance.now();
    await turn();
    if (performance.now() - polledAt < PAUSE_MS) break;
  }
  polling = void 0;
}

// host/js/src/client.ts
var GRACE_MS = 1e4;
var collected2 = new FinalizationRegistry((holdings) => {
  holdings.link?.release();
  unregister(holdings);
});
var busy = /* @__PURE__ */ new Map();
var idleWatchers = /* @__PURE__ */ new Set();
var Client = class {
  engine;
  transport;
  store;
  onEvent;
  #settings;
  #holdings;
  /** @throws {SettingsError | StoreError} If a setting is wrong, or the store cannot be used. */
  constructor(options, send) {
    this.#settings = resolveSettings(options);
    this.engine = Engine.for(options);
    this.transport = new Transport(send, this.#settings);
    this.onEvent = options.onEvent;
    const store = isStore(options.store) ? options.store : this.#settings.store;
    this.store = store === void 0 ? void 0 : this.engine.link(store);
    this.#holdings = { link: this.store, entry: void 0 };
    collected2.register(this, this.#holdings);
  }
  /** Its id in `instance`, to which it is added by its first call there. */
  idIn(instance) {
    const holdings = this.#holdings;
    if (holdings.entry?.instance !== instance) {
      holdings.entry = { instance, id: instance.run((policy) => policy.addClient(this.#settings)) };
    }
    return holdings.entry.id;
  }
  /** Counts a call that has started. */
  callStarted() {
    busy.set(this, (busy.get(this) ?? 0) + 1);
  }
  /** Counts a call that has ended, and whose result has been recorded. */
  callEnded() {
    const count = (busy.get(this) ?? 1) - 1;
    if (count > 0) {
      busy.set(this, count);
    } else {
      busy.delete(this);
      for (const watcher of idleWatchers) watcher();
    }
  }
  /** Makes each of its calls that would wait end `deferred`, until {@link reopen}. */
  close() {
    const { instance, id } = this.#holdings.entry ?? {};
    if (id === void 0 || !instance || instance.trap) return;
    instance.wake(instance.run((policy) => policy.close(id)));
  }
  /** The policy closes a client for good, so the next call adds this one anew. */
  reopen() {
    unregister(this.#holdings);
  }
};
async function drainClients(only, graceMs = GRACE_MS) {
  const remaining = () => [...busy.keys()].filter((client) => client === (only ?? client));
  const closed = /* @__PURE__ */ new Set();
  let isGraceOver = false;
  let notify2 = () => {
  };
  const watcher = () => notify2();
  const endGrace = () => {
    isGraceOver = true;
    notify2();
  };
  const stopAlarm = (only?.engine ?? Engine.shared).clock.alarm(graceMs, endGrace, "wait");
  idleWatchers.add(watcher);
  try {
    for (; ; ) {
      await new Promise((resolve) => later(resolve));
      const clients = remaining();
      if (clients.length === 0) break;
      for (const client of isGraceOver ? clients : []) {
        client.close();
        closed.add(client);
      }
      await new Promise((resolve) => {
        notify2 = resolve;
      });
    }
  } finally {
    stopAlarm();
    idleWatchers.delete(watcher);
    for (const client of closed) client.reopen();
  }
}
function unregister(holdings) {
  const { entry } = holdings;
  holdings.entry = void 0;
  if (entry && !entry.instance.trap) entry.instance.run((policy) => policy.removeClient(entry.id));
}

// host/js/src/body/body.ts
var SMALL_BYTES = 16 << 10;
var Body = class {
  /** Whether all of it is held. */
  get isComplete() {
    return true;
  }
  /** The text for `arrive` and `begin`. */
  smallText() {
    return this.size <= SMALL_BYTES ? this.read({ start: 0, end: this.size }) : "";
  }
  /** Reads until it is complete, more than `maxBytes` are held, or it is paused. */
  async collect(_maxBytes) {
  }
  /** Stops collecting, and keeps what has come. */
  pause() {
  }
  /** Lets go of whatever has been neither read nor sent. */
  release() {
  }
};
function interleave(splices, keep, add) {
  const pieces = [];
  let next = 0;
  for (const { start, end, text } of splices) {
    pieces.push(keep(next, start), add(text));
    next = end;
  }
  pieces.push(keep(next));
  return pieces;
}

// host/js/src/body/bytes.ts
var BytesBody = class _BytesBody extends Body {
  bytes;
  /** Takes over `bytes`. */
  constructor(bytes) {
    super();
    this.bytes = bytes;
  }
  get size() {
    return this.bytes.length;
  }
  search(text) {
    return occurrences(this.bytes, encode(text));
  }
  read({ start, end }) {
    return decode(this.bytes.subarray(start, end));
  }
  spliced(splices) {
    const pieces = interleave(splices, (start, end) => this.bytes.subarray(start, end), encode);
    return new _BytesBody(concat(pieces));
  }
  payload() {
    return this.bytes;
  }
};
var TextBody = class _TextBody extends Body {
  size;
  #text;
  #isAbsent;
  #bytes;
  /** `null` is no body, which `fetch` tells from an empty one. */
  constructor(text) {
    super();
    this.#text = text ?? "";
    this.#isAbsent = text === null;
    this.size = text ? byteLength(text) : 0;
  }
  *search(text) {
    let [counted, offset] = [0, 0];
    for (let at = this.#text.indexOf(text); at >= 0 && text; ) {
      offset += this.#isAscii() ? at - counted : byteLength(this.#text.slice(counted, at));
      counted = at;
      yield offset;
      at = this.#text.indexOf(text, at + text.length);
    }
  }
  read({ start, end }) {
    if (start === 0 && end >= this.size) return this.#text;
    return this.#isAscii() ? this.#text.slice(start, end) : this.#encoded().read({ start, end });
  }
  spliced(splices) {
    const keep = (start, end = this.size) => this.read({ start, end });
    return new _TextBody(interleave(splices, keep, String).join(""));
  }
  payload() {
    return this.#isAbsent ? null : this.#bytes?.payload() ?? this.#text;
  }
  /** Whether an offset in bytes is also an index into the string. */
  #isAscii() {
    return this.size === this.#text.length;
  }
  #encoded() {
    this.#bytes ??= new BytesBody(encode(this.#text));
    return this.#bytes;
  }
};
function* occurrences(haystack, needle) {
  const last = needle.length - 1;
  if (last < 0) return;
  const skips = new Uint32Array(256).fill(needle.length);
  needle.subarray(0, last).forEach((byte, index) => {
    skips[byte] = last - index;
  });
  const find = (from) => {
    for (let at = from; at + last < haystack.length; at += skips[haystack[at + last] ?? 0] ?? 1) {
      let index = last;
      while (index >= 0 && haystack[at + index] === needle[index]) index -= 1;
      if (index < 0) return at;
    }
    return -1;
  };
  for (let at = find(0); at >= 0; at = find(at + needle.length)) yield at;
}

// host/js/src/body/form.ts
function encodeForm(form) {
  const boundary = `----reprise${crypto.getRandomValues(new BigUint64Array(2)).join("")}`;
  const pieces = [];
  let text = "";
  for (const [name, value] of form) {
    text += `--${boundary}\r
Content-Disposition: form-data; name=${quote(crlf(name))}`;
    if (typeof value === "string") {
      text += `\r
\r
${crlf(value)}\r
`;
    } else {
      const type = value.type || "application/octet-stream";
      text += `; filename=${quote(value.name ?? "blob")}\r
Content-Type: ${type}\r
\r
`;
      pieces.push(encode(text), value);
      text = "\r\n";
    }
  }
  pieces.push(encode(`${text}--${boundary}--\r
`));
  return { type: `multipart/form-data; boundary=${boundary}`, body: new FormBody(pieces) };
}
var FormBody = class _FormBody extends Body {
  size = 0;
  #pieces = [];
  constructor(pieces) {
    super();
    for (const piece of pieces) {
      this.#pieces.push({ at: this.size, piece });
      this.size += sizeOf(piece);
    }
  }
  smallText() {
    return this.#pieces.length === 1 ? super.smallText() : "";
  }
  *search(text) {
    const needle = encode(text);
    for (const { at, piece } of this.#pieces) {
      if (isText(piece)) for (const offset of occurrences(piece, needle)) yield at + offset;
    }
  }
  read({ start, end }) {
    const [first] = this.#slice(start, end);
    return first && isText(first) ? decode(first) : "";
  }
  spliced(splices) {
    const keep = (start, end = this.size) => [...this.#slice(start, end)];
    return new _FormBody(interleave(splices, keep, (text) => [encode(text)]).flat());
  }
  payload() {
    return new Blob(this.#pieces.map(({ piece }) => piece));
  }
  *#slice(start, end) {
    for (const { at, piece } of this.#pieces) {
      const [from, to] = [Math.max(start - at, 0), Math.min(end - at, sizeOf(piece))];
      if (from < to) yield isText(piece) ? piece.subarray(from, to) : piece.slice(from, to);
    }
  }
};
function isText(piece) {
  return ArrayBuffer.isView(piece);
}
function sizeOf(piece) {
  return isText(piece) ? piece.length : piece.size;
}
function crlf(text) {
  return text.replace(/\r\n?|\n/g, "\r\n");
}
function quote(text) {
  return `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
}

// host/js/src/body/stream.ts
var StreamBody = class extends BytesBody {
  /** What has yet to be read. Gone once it has ended, or has been handed to `fetch`. */
  #rest;
  /** The same content in a form that can be sent again without a copy. */
  #blob;
  #declared;
  #isComplete = false;
  /** Changes on a pause, which tells the running `collect` to stop. */
  #round = 0;
  /** `declared` is the `Content-Length`, or `NaN`. */
  constructor(content, declared) {
    super(new Uint8Array(0));
    this.#blob = "stream" in content ? content : void 0;
    this.#rest = new Source("stream" in content ? content.stream() : content);
    this.#declared = declared;
  }
  get isComplete() {
    return this.#isComplete;
  }
  async collect(maxBytes) {
    const round = this.#round;
    while (this.#rest && !this.#isComplete && this.size <= maxBytes) {
      const chunk = await this.#rest.peek();
      if (round !== this.#round) return;
      this.#rest?.advance();
      if (chunk) this.#append(chunk);
      else this.#rest = void 0;
      this.#isComplete = !chunk || this.size === this.#declared;
    }
  }
  pause() {
    this.#round += 1;
  }
  payload() {
    const rest = this.#rest;
    if (this.#blob || this.#isComplete || !rest) return this.#blob ?? this.bytes;
    this.#rest = void 0;
    return rest.toStream(this.size > 0 ? [this.bytes] : []);
  }
  release() {
    this.#rest?.cancel();
    this.#rest = void 0;
  }
  /** Copies the chunk, since its producer may use the buffer again. */
  #append(chunk) {
    const size = this.size + chunk.length;
    let { buffer } = this.bytes;
    if (size > buffer.byteLength) {
      buffer = new ArrayBuffer(size * 2);
      new Uint8Array(buffer).set(this.bytes);
    }
    this.bytes = new Uint8Array(buffer, 0, size);
    this.bytes.set(chunk, size - chunk.length);
  }
};

// host/js/src/body/index.ts
function toBody(content, headers) {
  if (content === void 0 || content === null) return new TextBody(null);
  const tag = typeof content === "string" ? "String" : tagOf(content);
  if (tag === "FormData") {
    const { type, body } = encodeForm(content);
    headers["content-type"] ??= type;
    return body;
  }
  if (tag === "Blob" || tag === "File") {
    const blob = content;
    if (blob.type) headers["content-type"] ??= blob.type;
    headers["content-length"] ??= String(blob.size);
    return new StreamBody(blob, blob.size);
  }
  if (tag === "ArrayBuffer" || ArrayBuffer.isView(content)) {
    return new BytesBody(new Uint8Array(toBytes(content)));
  }
  if (isStreamed(content)) {
    return new StreamBody(content, Number(headers["content-length"]));
  }
  headers["content-type"] ??= tag === "URLSearchParams" ? "application/x-www-form-urlencoded;charset=UTF-8" : "text/plain;charset=UTF-8";
  return new TextBody(String(content));
}
function isStreamed(content) {
  if (typeof content !== "object" || content === null) return false;
  return "getReader" in content || Symbol.asyncIterator in content;
}

// host/js/src/outgoing.ts
var REQUEST_OPTIONS = [
  "cache",
  "credentials",
  "integrity",
  "keepalive",
  "method",
  "mode",
  "redirect",
  "referrer",
  "referrerPolicy",
  "signal"
];
var Outgoing = class {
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
    const request = typeof input === "object" && "url" in input ? input : void 0;
    this.init = { ...init };
    if (request || Object.getPrototypeOf(init) !== Object.prototype) {
      for (const key of REQUEST_OPTIONS) {
        Reflect.set(this.init, key, init[key] === void 0 ? request?.[key] : init[key]);
      }
    }
    const base = globalThis.document?.baseURI ?? globalThis.location?.href;
    const { href } = new URL(request?.url ?? String(input), base);
    this.url = href.includes("#") ? href.slice(0, href.indexOf("#")) : href;
    this.method = String(this.init.method ?? "GET").toUpperCase();
    this.headers = toHeaderMap(init.headers ?? request?.headers);
    this.signal = this.init.signal ? toNative(this.init.signal) : void 0;
    this.signalOwner = this.signal && [init.signal, init, request];
    const content = init.body ?? (request && contentOf(request, this.method));
    if (content != null && !canHaveBody(this.method)) throw new TypeError("no body is allowed");
    this.body = toBody(content, this.headers);
  }
  /** The headers, as the policy takes them. */
  headerLines() {
    let lines = "";
    for (const name in this.headers) lines += `${name}: ${this.headers[name]?.trim()}
`;
    return lines;
  }
  /** The request for one attempt. This one stays as it is, since later edits refer to it. */
  edited({ url = this.url, dropHeaders, setHeaders, splices }) {
    const headers = { ...this.headers };
    for (const name of dropHeaders) delete headers[name.toLowerCase()];
    for (const [name, value] of setHeaders) headers[name.toLowerCase()] = value;
    if (splices.length === 0) return { url, headers, body: this.body, setHeaders };
    const body = this.body.spliced(splices);
    if (headers["content-length"]) headers["content-length"] = String(body.size);
    return { url, headers, body, setHeaders };
  }
};
function toHeaderMap(given) {
  const headers = {};
  if (!given) return headers;
  const pairs = Symbol.iterator in given ? given : Object.entries(given);
  for (const [spelt, value] of pairs) {
    const name = spelt.toLowerCase();
    const text = String(value);
    if (text.includes("\n") && text.trim().includes("\n")) throw new TypeError("a line break");
    headers[name] = Object.hasOwn(headers, name) ? `${headers[name]}, ${text}` : text;
  }
  return headers;
}
function canHaveBody(method) {
  return method !== "GET" && method !== "HEAD";
}
function contentOf(request, method) {
  if (request.bodyUsed) throw new TypeError("the body is used");
  if (request.body !== void 0 || !canHaveBody(method)) return request.body;
  return (async function* () {
    yield await request.arrayBuffer();
  })();
}

// host/js/src/fetch.ts
var inners = /* @__PURE__ */ new WeakMap();
function createFetch(options = {}) {
  const given = options.fetch ?? fetch;
  const inner = inners.get(given) ?? given;
  const client = new Client(options, inner);
  const { engine } = client;
  function retryFetch(input, init) {
    let outgoing;
    try {
      outgoing = new Outgoing(input, init ?? {});
    } catch {
      const cause = new Error("the URL, a header or the body is not valid, or the body is used");
      const ending = { outcome: "rejected", reason: "invalid-request", attempts: 0 };
      return Promise.reject(new CallError(ending, cause));
    }
    return new Call(client, outgoing).run();
  }
  retryFetch.census = () => engine.current().run((policy) => policy.census(engine.clock.now()));
  retryFetch.status = () => engine.status();
  retryFetch.drain = (graceMs) => drainClients(client, graceMs);
  inners.set(retryFetch, inner);
  return retryFetch;
}
function status() {
  return Engine.shared.status();
}
function drain(graceMs) {
  return drainClients(void 0, graceMs);
}

export {
  restyle,
  toHeaderMap,
  createFetch,
  status,
  drain
};
