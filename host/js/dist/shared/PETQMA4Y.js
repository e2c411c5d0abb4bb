import {
  CallError,
  isBrowser,
  markAborted,
  node,
  resolveSettings,
  startPolicy
} from "./G7477R3H.js";
import {
  systemClock
} from "./A5UBLITE.js";

// host/js/src/response.ts
var BODILESS = /* @__PURE__ */ new Set([204, 205, 304]);
function restyle(original, changes) {
  const { status = original.status, headers = original.headers } = changes;
  const { url = original.url, redirected = original.redirected } = changes;
  const isAllowed = status >= 200 && status <= 599;
  const init = { headers, status: isAllowed ? status : 500, statusText: original.statusText };
  const dress = (copy) => Object.defineProperties(copy, {
    status: { value: status },
    url: { value: url },
    redirected: { value: redirected },
    // This also keeps the original alive: Node cancels the body of one that is collected.
    type: { get: () => original.type },
    clone: { value: () => dress(Response.prototype.clone.call(copy)) }
  });
  const body = BODILESS.has(status) ? null : changes.body ?? original.body;
  return dress(new Response(body, init));
}

// host/js/src/engine.ts
var shared = /* @__PURE__ */ new Map();
var Trapped = class extends Error {
};
var Engine = class _Engine {
  /** The time that every instance is told. */
  clock;
  #settings;
  #seed;
  #instance;
  /** Joins the engine that has these settings, or makes one. */
  static for(settings, { isolated, clock, seed }) {
    if (isolated || clock || seed !== void 0) return new _Engine(settings, clock, seed);
    const overrides = settings.overrides.map(({ provider, key, value }) => [provider, key, value]);
    const identity = JSON.stringify([settings.provider, overrides]);
    const engine = shared.get(identity) ?? new _Engine(settings);
    shared.set(identity, engine);
    return engine;
  }
  constructor(settings, clock = systemClock, seed) {
    this.clock = clock;
    this.#settings = settings;
    this.#seed = seed;
  }
  /** The instance for new calls. */
  current() {
    if (!this.#instance || this.#instance.trap) {
      this.#instance = new Instance(startPolicy(this.#settings, this.#seed));
      this.#seed = void 0;
    }
    return this.#instance;
  }
};
var Instance = class {
  /** Set once it has failed, which is for good. */
  trap;
  #policy;
  #sleepers = /* @__PURE__ */ new Map();
  #lastId = 0;
  /** Takes over a policy that has been started. */
  constructor(policy) {
    this.#policy = policy;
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
      for (const sleeper of this.#sleepers.values()) sleeper.wake();
      this.#sleepers.clear();
      throw this.trap;
    }
  }
  /** Takes a turn for a call, puts it to bed if it is to wait, and wakes whom the turn names. */
  turn(ask, id, now, sleeper) {
    const turn = this.run((policy) => policy[ask](id, now));
    if (turn.step.tag === "wait") this.#sleepers.set(id, sleeper);
    else this.#sleepers.delete(id);
    for (const other of turn.wake) {
      this.#sleepers.get(other)?.wake();
      this.#sleepers.delete(other);
    }
    return turn;
  }
};

// host/js/src/failure.ts
var BY_CODE = [
  [/^(ENOTFOUND|EAI_[A-Z]+)$/, "dns"],
  [/^(ECONNREFUSED|UND_ERR_CONNECT_TIMEOUT)$/, "connect"],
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
  [/^(bad port|unknown scheme)$/, "invalid-request"]
];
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
function nameFailure(error, url, init) {
  const named = nameError(error, 0);
  if (named) return named;
  const isBare = error instanceof TypeError && error.cause === void 0;
  return isBare && !isValid(url, init) ? "invalid-request" : "reset";
}
function nameError(error, depth) {
  for (const { name, message, code, syscall, errors } of chain(error)) {
    if (Array.isArray(errors) && depth < MAX_DEPTH) {
      const names = new Set(errors.map((each) => nameError(each, depth + 1)));
      return names.size === 1 ? [...names][0] : void 0;
    }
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

// host/js/src/body/text.ts
var GLIMPSE_WHOLE = 16 << 10;
var GLIMPSE_END = 2 << 10;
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
function glimpseEnds(start, end) {
  return `${decode(start.subarray(0, GLIMPSE_END))}\0${decode(end.subarray(-GLIMPSE_END))}`;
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

// host/js/src/incoming.ts
var Incoming = class {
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
    if (!body) return { text: "", flow: "ended" };
    this.#source ??= new Source(body);
    this.#decoder ??= new TextDecoder("utf-8", { ignoreBOM: true });
    const coming = this.#source.peek().catch(() => "broken");
    const chunk = await waiter.until(how.until, coming);
    if (chunk === void 0) return { text: "", flow: "cut" };
    if (chunk === "broken") return { text: "", flow: "broken" };
    if (chunk === null) return { text: this.#decoder.decode(), flow: "ended" };
    this.#source.advance();
    this.#read.push(chunk);
    const text = this.#decoder.decode(chunk.subarray(0, how.maxBytes), { stream: true });
    return { text, flow: chunk.length > how.maxBytes ? "cut" : "open" };
  }
  /** The response with its whole body, and with `extra` headers set. */
  toResponse(extra) {
    if (!this.#source && extra.length === 0) return this.#response;
    const headers = new Headers(this.#response.headers);
    for (const [name, value] of extra) headers.set(name, value);
    return restyle(this.#response, { headers, body: this.#source?.toStream(this.#read) });
  }
  /** Lets go of the body, and so of the connection. */
  discard() {
    const { body } = this.#response;
    (this.#source ?? (body && new Source(body)))?.cancel();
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

// host/js/src/undici.ts
var ACTED_ON = /* @__PURE__ */ new Set([301, 302, 303, 307, 308, 407, 421]);
var MASK = 400;
var [major = 0, minor = 0] = node?.versions.undici?.split(".").map(Number) ?? [];
var REDIRECT = major > 7 || major === 7 && minor >= 25 ? "error" : "manual";
var GLOBAL = /* @__PURE__ */ Symbol.for(`undici.globalDispatcher.${major >= 8 ? 2 : 1}`);
var builtIn = String(globalThis.fetch).includes("internal/deps/undici") ? fetch : void 0;
var SingleDispatch = class _SingleDispatch {
  #callers;
  #masked;
  /** Puts one into `init`, if `send` is Node's own `fetch` and is to follow no redirect. */
  static install(send, init) {
    if (send !== builtIn || init.redirect !== "manual") return void 0;
    const options = init;
    const dispatch = new _SingleDispatch(options.dispatcher);
    options.dispatcher = dispatch;
    init.redirect = REDIRECT;
    return dispatch;
  }
  constructor(callers) {
    this.#callers = callers;
  }
  /** Tells `fetch` in which form undici's `MockAgent` wants the body. */
  get isMockActive() {
    return this.#inner().isMockActive;
  }
  /** Passes the request on. A dispatcher that the caller gave keeps its own timeout. */
  dispatch(options, handler) {
    if (!this.#callers) options.headersTimeout = 0;
    const { onHeaders, onResponseStart } = handler;
    if (onHeaders) {
      handler.onHeaders = (status, ...rest) => onHeaders.call(handler, this.#mask(status), ...rest);
    }
    if (onResponseStart) {
      handler.onResponseStart = (controller, status, ...rest) => onResponseStart.call(handler, controller, this.#mask(status), ...rest);
    }
    return this.#inner().dispatch(options, handler);
  }
  /** The response with the status that the server gave it. */
  unmask(response) {
    return this.#masked ? restyle(response, { status: this.#masked }) : response;
  }
  #mask(status) {
    this.#masked = ACTED_ON.has(status) ? status : void 0;
    return this.#masked ? MASK : status;
  }
  #inner() {
    return this.#callers ?? Reflect.get(globalThis, GLOBAL);
  }
};

// host/js/src/transport.ts
var MAX_REDIRECTS = 20;
var REDIRECTS = /* @__PURE__ */ new Set([301, 302, 303, 307, 308]);
var BODY_HEADERS = ["encoding", "language", "length", "location", "type"].map(
  (name) => `content-${name}`
);
var ORIGIN_HEADERS = ["authorization", "cookie", "host", "proxy-authorization"];
var Exchange = class {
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
    const isBlind = isBrowser || Boolean(given.integrity);
    const ours = this.#controller.signal;
    const signal = theirs ? either(ours, theirs, signalOwner) : ours;
    const send = this.#send;
    let hop = { url, method: given.method, headers, hasBody: true };
    for (let count = 0; ; count += 1) {
      const init = {
        ...given,
        method: hop.method,
        headers: hop.headers,
        body: hop.hasBody ? body.payload() : null,
        redirect: isBlind ? mode : "manual",
        signal
      };
      if (!body.isComplete) init.duplex = "half";
      const dispatch = SingleDispatch.install(send, init);
      let response;
      try {
        response = await send(hop.url, init);
      } catch (error) {
        const failure = nameFailure(error, hop.url, init);
        this.wasRedirected ||= isBlind && failure !== "invalid-request";
        return new TransportError(failure, error);
      }
      response = dispatch?.unmask(response) ?? response;
      this.wasRedirected ||= response.redirected;
      const isRedirect = mode !== "manual" && REDIRECTS.has(response.status);
      if (!isRedirect || mode === "follow" && !response.headers.has("location")) {
        return count > 0 ? restyle(response, { redirected: true }) : response;
      }
      this.wasRedirected = true;
      if (response.body) new Source(response.body).cancel();
      const next = mode === "follow" && count < MAX_REDIRECTS && follow(hop, response);
      if (!next || next.hasBody && !body.isComplete)
        return new TransportError("invalid-response");
      hop = next;
    }
  }
  /** Gives up on a response that has not come in time. */
  abandon() {
    this.#controller.abort();
    return new TransportError("timeout");
  }
};
function follow(hop, { status, headers: received }) {
  const location = (received.get("location") ?? "").replace(
    /[\x80-\xff]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`
  );
  if (!URL.canParse(location, hop.url)) return void 0;
  const target = new URL(location, hop.url);
  if (!/^https?:$/.test(target.protocol)) return void 0;
  const method = hop.method?.toUpperCase() ?? "GET";
  const becomesGet = status === 303 ? method !== "GET" && method !== "HEAD" : status < 303 && method === "POST";
  const headers = { ...hop.headers };
  if (becomesGet) for (const name of BODY_HEADERS) delete headers[name];
  if (target.origin !== new URL(hop.url).origin) {
    for (const name of ORIGIN_HEADERS) delete headers[name];
  }
  const url = target.href;
  return becomesGet ? { url, headers, method: "GET", hasBody: false } : { ...hop, url, headers };
}

// host/js/src/waiter.ts
var Waiter = class {
  #clock;
  #signal;
  #isWoken = false;
  #endSleep;
  /** Waits on `clock`. Once `signal` is aborted, every wait rejects with its reason. */
  constructor(clock, signal) {
    this.#clock = clock;
    this.#signal = signal;
  }
  /** Ends the sleep. An event hook can cause this before the sleep has begun. */
  wake() {
    this.#isWoken = true;
    this.#endSleep?.();
  }
  /** Sleeps until woken, or until the given time. */
  async sleep(until) {
    if (!this.#isWoken) {
      const woken = new Promise((resolve) => {
        this.#endSleep = resolve;
      });
      await this.#race(woken, until === void 0 ? until : until - this.#clock.now(), "wait");
    }
    this.#isWoken = false;
  }
  /** What `work` comes to, or `undefined` if it takes over `ms`. The work itself goes on. */
  within(ms, work) {
    return this.#race(work, ms, "limit");
  }
  /** As {@link within}, given the time at which to stop. */
  until(time, work) {
    return this.within(time - this.#clock.now(), work);
  }
  #race(work, ms, kind) {
    return new Promise((resolve, reject) => {
      const signal = this.#signal;
      const succeed = (value) => {
        stopAlarm?.();
        unwatch?.();
        resolve(value);
      };
      const fail = (error) => {
        reject(error);
        succeed();
      };
      const stopAlarm = ms === void 0 ? void 0 : this.#clock.alarm(Math.max(ms, 0), succeed, kind);
      const unwatch = signal && watch(signal, () => fail(signal.reason));
      work.then(succeed, fail);
      if (signal?.aborted) fail(signal.reason);
    });
  }
};

// host/js/src/call.ts
var Call = class {
  #client;
  #clock;
  #outgoing;
  #waiter;
  #instance;
  #id = 0;
  #attempts = 0;
  /** What the last attempt came to. */
  #last;
  /** Nothing happens until {@link run}. */
  constructor(client, outgoing) {
    this.#client = client;
    this.#clock = client.engine.clock;
    this.#outgoing = outgoing;
    this.#waiter = new Waiter(this.#clock, outgoing.signal);
  }
  /** Takes the call's place in line before it returns, and then sees the call through. */
  async run() {
    const { body, signal } = this.#outgoing;
    let conclusion;
    try {
      let step = this.#open();
      for (; step.tag !== "done"; step = this.#next()) {
        if (step.tag === "send") {
          const firstTry = await this.#attempt(step.val);
          if (firstTry) return firstTry;
        } else if (step.tag === "read") {
          const parts = body.parts(step.val);
          this.#report((policy, id) => policy.supply(id, parts));
        } else {
          await this.#await(step);
        }
      }
      conclusion = step.val;
    } catch (error) {
      this.#discardLast();
      const ending = this.#cancel();
      const isAborted = signal?.aborted && !(error instanceof Trapped);
      throw isAborted ? markAborted(signal.reason, ending) : new CallError(ending, error);
    } finally {
      body.release();
    }
    return this.#answer(conclusion);
  }
  #open() {
    const { method, url, body, signal } = this.#outgoing;
    this.#instance = this.#client.engine.current();
    this.#id = this.#instance.newId();
    const headers = this.#outgoing.headerLines();
    const now = this.#clock.now();
    if (!body.isComplete || signal?.aborted) {
      this.#report((policy, id) => policy.enter(id, now, method, url, headers));
      return this.#next();
    }
    const glimpse = body.glimpse();
    const timeoutMs = this.#report(
      (policy, id) => policy.begin(id, now, method, url, headers, glimpse, body.size)
    );
    return timeoutMs > 0 ? { tag: "send", val: { timeoutMs, dropHeaders: [], splices: [] } } : this.#next();
  }
  /** Carries out a step that takes time and sends nothing. */
  async #await(step) {
    if (step.tag === "wait") {
      await this.#waiter.sleep(step.val);
    } else if (step.tag === "collect") {
      const { body } = this.#outgoing;
      await this.#waiter.until(step.val.until, body.collect(step.val.maxBytes));
      body.pause();
      const glimpse = body.glimpse();
      this.#report((policy, id) => policy.arrive(id, glimpse, body.size, body.isComplete));
    } else if (this.#last instanceof Incoming) {
      const { text, flow } = await this.#last.inspect(step.val, this.#waiter);
      this.#report((policy, id) => policy.inspect(id, text, flow));
    }
  }
  /** Makes one attempt, and reports on it. Returns the response if that ended the call. */
  async #attempt(attempt) {
    this.#discardLast();
    this.#outgoing.edit(attempt);
    this.#attempts += 1;
    const exchange = new Exchange(this.#client.fetch, this.#outgoing);
    const result = await this.#waiter.within(attempt.timeoutMs, exchange.run()) ?? exchange.abandon();
    this.#last = result instanceof TransportError ? result : new Incoming(result);
    if (exchange.wasRedirected) this.#report((policy, id) => policy.redirected(id));
    if (result instanceof TransportError) {
      this.#outgoing.signal?.throwIfAborted();
      this.#report((policy, id) => policy.fail(id, result.failure));
      return void 0;
    }
    let headers = "";
    result.headers.forEach((value, name) => {
      headers += `${name}: ${value}
`;
    });
    const { status } = result;
    const now = this.#clock.now();
    if (this.#client.onEvent) {
      this.#report((policy, id) => policy.observe(id, now, status, headers));
      return void 0;
    }
    const isOver = this.#report((policy, id) => policy.finish(id, now, status, headers));
    return isOver ? result : void 0;
  }
  #answer(conclusion) {
    const { reply, headers } = conclusion;
    if (reply) {
      this.#discardLast();
      return Incoming.worded(reply, headers, this.#outgoing.url);
    }
    if (this.#last instanceof Incoming) return this.#last.toResponse(headers);
    throw new CallError(conclusion, this.#last);
  }
  #next() {
    this.#outgoing.signal?.throwIfAborted();
    return this.#turn("next");
  }
  /** Frees the call's place, and says how it ended, even if the policy no longer can. */
  #cancel() {
    try {
      const step = this.#turn("cancel");
      if (step.tag === "done") return step.val;
    } catch (error) {
      if (!(error instanceof Trapped)) throw error;
    }
    const attempts = this.#attempts;
    return { outcome: attempts > 0 ? "unknown" : "exhausted", reason: "policy-failed", attempts };
  }
  #turn(ask) {
    const { step, events } = this.#home().turn(ask, this.#id, this.#clock.now(), this.#waiter);
    const { onEvent } = this.#client;
    for (const event of events) {
      try {
        onEvent?.(event);
      } catch (error) {
        console.error("reprise: onEvent threw", error);
      }
    }
    return step;
  }
  #report(report) {
    return this.#home().run((policy) => report(policy, this.#id));
  }
  #home() {
    if (!this.#instance) throw new Trapped("the policy component could not be started");
    return this.#instance;
  }
  #discardLast() {
    if (this.#last instanceof Incoming) this.#last.discard();
    this.#last = void 0;
  }
};

// host/js/src/body/body.ts
var Body = class {
  /** Whether all of it is held. */
  get isComplete() {
    return true;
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

// host/js/src/body/multipart.ts
var BLANK_LINE = encode("\r\n\r\n");
function boundaryOf(contentType) {
  if (!contentType || !/^\s*multipart\//i.test(contentType)) return void 0;
  const match = /;\s*boundary=(?:"([^"]*)"|([^\s;]*))/i.exec(contentType);
  return match?.[1] ?? match?.[2] ?? "";
}
function splitMultipart(body, boundary, maxBytes) {
  const delimiter = encode(`\r
--${boundary}`);
  const opensAtOnce = delimiter.subarray(2).every((byte, index) => body[index] === byte);
  const parts = [];
  let offset = opensAtOnce ? 0 : void 0;
  for (const found of occurrences(body, delimiter)) {
    const end = found + 2;
    if (offset !== void 0) {
      const bytes = body.subarray(offset, end);
      const [blank = bytes.length] = occurrences(bytes, BLANK_LINE);
      const head = bytes.subarray(0, blank + BLANK_LINE.length);
      const shown = /;\s*filename/i.test(decode(head.subarray(0, maxBytes))) ? head : bytes;
      parts.push({ offset, size: bytes.length, text: decode(shown.subarray(0, maxBytes)) });
    }
    offset = end;
  }
  return parts;
}
function* occurrences(haystack, needle) {
  const last = needle.length - 1;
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

// host/js/src/body/bytes.ts
var BytesBody = class extends Body {
  bytes;
  #boundary;
  /** Takes over `bytes`. There is a boundary if they are `multipart/*`. */
  constructor(bytes, boundary) {
    super();
    this.bytes = bytes;
    this.#boundary = boundary;
  }
  get size() {
    return this.bytes.length;
  }
  glimpse() {
    if (this.#boundary !== void 0) return "";
    return this.size > GLIMPSE_WHOLE ? glimpseEnds(this.bytes, this.bytes) : decode(this.bytes);
  }
  parts(maxBytes) {
    if (this.#boundary !== void 0) return splitMultipart(this.bytes, this.#boundary, maxBytes);
    return [{ offset: 0, size: this.size, text: decode(this.bytes.subarray(0, maxBytes)) }];
  }
  splice(splices) {
    this.bytes = spliced(this.bytes, splices);
  }
  payload() {
    return this.bytes;
  }
};
var TextBody = class extends Body {
  size;
  #text;
  /** `null` is no body, which `fetch` tells from an empty one. */
  constructor(text) {
    super();
    this.#text = text;
    this.size = text ? byteLength(text) : 0;
  }
  glimpse() {
    const text = this.#text ?? "";
    if (this.size <= GLIMPSE_WHOLE) return text;
    const length = GLIMPSE_END + 1;
    return glimpseEnds(encode(text.slice(0, length)), encode(text.slice(-length)));
  }
  parts(maxBytes) {
    const whole = this.#text ?? "";
    const text = this.size > maxBytes ? decode(encode(whole).subarray(0, maxBytes)) : whole;
    return [{ offset: 0, size: this.size, text }];
  }
  splice(splices) {
    const text = this.#text ?? "";
    const isAscii = this.size === text.length;
    this.#text = isAscii ? interleave(splices, (start, end) => text.slice(start, end)).join("") : decode(spliced(encode(text), splices));
    this.size = byteLength(this.#text);
  }
  payload() {
    return this.#text;
  }
};
function interleave(splices, slice) {
  const pieces = [];
  let next = 0;
  for (const { start, end, text } of splices) {
    pieces.push(slice(next, start), text);
    next = end;
  }
  pieces.push(slice(next));
  return pieces;
}
function spliced(bytes, splices) {
  const pieces = interleave(splices, (start, end) => bytes.subarray(start, end)).map(
    (piece) => typeof piece === "string" ? encode(piece) : piece
  );
  const result = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
  let offset = 0;
  for (const piece of pieces) {
    result.set(piece, offset);
    offset += piece.length;
  }
  return result;
}

// host/js/src/body/form.ts
var FormBody = class extends Body {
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
      write(`--${this.#boundary}\r
Content-Disposition: form-data; name=${quote(crlf(name))}`);
      if (typeof value === "string") {
        write(`\r
\r
${crlf(value)}`);
      } else {
        const type = value.type || "application/octet-stream";
        write(`; filename=${quote(value.name)}\r
Content-Type: ${type}\r
\r
`);
        this.#files.push({ at: size, file: value });
      }
      write("\r\n");
    }
    this.#text = encode(`${text}--${this.#boundary}--\r
`);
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
      for (const { start, end, text } of inText.filter(({ end: end2 }) => end2 <= entry.at)) {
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
    return this.#files.reduce((sum, { at, file }) => at < offset ? sum + file.size : sum, offset);
  }
  /** Turns an offset in the body, outside any file, into one in the text. */
  #withoutFiles(offset) {
    return this.#files.reduce(
      (rest, { at, file }) => at < rest ? rest - file.size : rest,
      offset
    );
  }
};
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
  /** The same content in a form that can be sent again without a copy, until it is edited. */
  #blob;
  #declared;
  #isComplete = false;
  /** Changes on a pause, which tells the running `collect` to stop. */
  #round = 0;
  /** `declared` is the `Content-Length`, or `NaN`. */
  constructor(content, boundary, declared) {
    super(new Uint8Array(0), boundary);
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
  splice(splices) {
    super.splice(splices);
    this.#blob = void 0;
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
  const boundary = () => boundaryOf(headers["content-type"]);
  const tag = typeof content === "string" ? "String" : tagOf(content);
  if (tag === "FormData") {
    const form = new FormBody(content);
    headers["content-type"] ??= form.type;
    return form;
  }
  if (tag === "Blob" || tag === "File") {
    const blob = content;
    if (blob.type) headers["content-type"] ??= blob.type;
    headers["content-length"] ??= String(blob.size);
    return new StreamBody(blob, boundary(), blob.size);
  }
  if (tag === "ArrayBuffer" || ArrayBuffer.isView(content)) {
    return new BytesBody(toBytes(content).slice(), boundary());
  }
  if (isStreamed(content)) {
    return new StreamBody(content, boundary(), Number(headers["content-length"]));
  }
  headers["content-type"] ??= tag === "URLSearchParams" ? "application/x-www-form-urlencoded;charset=UTF-8" : "text/plain;charset=UTF-8";
  const text = String(content);
  return boundary() === void 0 ? new TextBody(text) : new BytesBody(encode(text), boundary());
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
    this.signalOwner = [init.signal, init, request];
    const content = init.body ?? (request && contentOf(request, this.method));
    if (content != null && !canHaveBody(this.method)) throw new TypeError("no body is allowed");
    this.body = toBody(content, this.headers);
  }
  /** The headers, as the policy takes them. */
  headerLines() {
    let lines = "";
    for (const name in this.headers) lines += `${name}: ${this.headers[name]}
`;
    return lines;
  }
  /** Applies an attempt's edits, which stay for later attempts. */
  edit({ query, dropHeaders, splices }) {
    for (const name of dropHeaders) delete this.headers[name];
    if (query !== void 0) this.url = `${this.url.split("?", 1)[0]}?${query}`;
    if (splices.length > 0) {
      this.body.splice(splices);
      if (this.headers["content-length"]) this.headers["content-length"] = String(this.body.size);
    }
  }
};
function toHeaderMap(given) {
  const headers = {};
  if (!given) return headers;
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
  if (request.bodyUsed) throw new TypeError("the body is used");
  if (request.body !== void 0 || !canHaveBody(method)) return request.body;
  return (async function* () {
    yield await request.arrayBuffer();
  })();
}

// host/js/src/fetch.ts
var inners = /* @__PURE__ */ new WeakMap();
function createFetch(options = {}) {
  const engine = Engine.for(resolveSettings(options), options);
  const given = options.fetch ?? fetch;
  const client = { engine, fetch: inners.get(given) ?? given, onEvent: options.onEvent };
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
  inners.set(retryFetch, client.fetch);
  return retryFetch;
}

export {
  restyle,
  createFetch
};
