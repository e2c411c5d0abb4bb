/**
 * Keeping Node's `fetch` from overruling the policy.
 *
 * Left alone, it gives up on a response head after 300 s, and sends a request again by itself
 * after a 421. Its `dispatcher` option is the one place where either can be stopped: a status on
 * which `fetch` would act is masked there, and restored afterwards.
 */

import { node } from "./platform.js";
import { restyle } from "./response.js";

/** As much of undici's `Dispatcher` as `fetch` uses. */
interface Dispatcher {
  readonly isMockActive?: boolean;
  dispatch(options: { headersTimeout?: number }, handler: Handler): boolean;
}

/** The callback for a response head, under its name before undici 8 and since. */
interface Handler {
  onHeaders?(status: number, ...rest: unknown[]): unknown;
  onResponseStart?(controller: unknown, status: number, ...rest: unknown[]): unknown;
}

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

/** A dispatcher for one request, in front of the one that would have had it. */
export class SingleDispatch implements Dispatcher {
  readonly #callers: Dispatcher | undefined;
  #masked: number | undefined;

  /** Puts one into `init`, if `send` is Node's own `fetch` and is to follow no redirect. */
  static install(send: unknown, init: RequestInit): SingleDispatch | undefined {
    if (send !== builtIn || init.redirect !== "manual") return undefined;
    const options = init as { dispatcher?: Dispatcher };
    const dispatch = new SingleDispatch(options.dispatcher);
    options.dispatcher = dispatch;
    init.redirect = REDIRECT;
    return dispatch;
  }

  private constructor(callers: Dispatcher | undefined) {
    this.#callers = callers;
  }

  /** Tells `fetch` in which form undici's `MockAgent` wants the body. */
  get isMockActive(): boolean | undefined {
    return this.#inner().isMockActive;
  }

  /** Passes the request on. A dispatcher that the caller gave keeps its own timeout. */
  dispatch(options: { headersTimeout?: number }, handler: Handler): boolean {
    if (!this.#callers) options.headersTimeout = 0;
    const { onHeaders, onResponseStart } = handler;
    if (onHeaders) {
      handler.onHeaders = (status, ...rest) => onHeaders.call(handler, this.#mask(status), ...rest);
    }
    if (onResponseStart) {
      handler.onResponseStart = (controller, status, ...rest) =>
        onResponseStart.call(handler, controller, this.#mask(status), ...rest);
    }
    return this.#inner().dispatch(options, handler);
  }

  /** The response with the status that the server gave it. */
  unmask(response: Response): Response {
    return this.#masked ? restyle(response, { status: this.#masked }) : response;
  }

  #mask(status: number): number {
    this.#masked = ACTED_ON.has(status) ? status : undefined;
    return this.#masked ? MASK : status;
  }

  #inner(): Dispatcher {
    return this.#callers ?? Reflect.get(globalThis, GLOBAL);
  }
}
