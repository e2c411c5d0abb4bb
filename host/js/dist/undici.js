/**
 * Keeping Node's `fetch` from overruling the policy.
 *
 * Left alone, it gives up on a response head after 300 s, and sends a request again by itself
 * after a 421. Its `dispatcher` option is the one place where either can be stopped.
 */
import { isBrowser, node } from "./platform.js";
import { restyle } from "./response.js";
const MISDIRECTED = 421;
/** A status on which `fetch` does not act. */
const MASK = 400;
const major = Number.parseInt(node?.versions.undici ?? "", 10);
/** Where every copy of undici keeps the dispatcher that `setGlobalDispatcher` was given. */
const GLOBAL = Symbol.for(`undici.globalDispatcher.${major >= 8 ? 2 : 1}`);
const isUndici = !isBrowser && major > 0 && !node?.versions.bun && !node?.versions.deno;
/** Another `fetch` may have a dispatcher of its own, such as a proxy, which ours would displace. */
const builtIn = isUndici ? globalThis.fetch : undefined;
/** A dispatcher for one request, in front of the one that would have had it. */
export class SingleDispatch {
    #callers;
    #isMasked = false;
    /** Puts one into `init`, if `send` is Node's own `fetch`. */
    static install(send, init) {
        if (send !== builtIn)
            return undefined;
        const options = init;
        const dispatch = new SingleDispatch(options.dispatcher);
        options.dispatcher = dispatch;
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
        if (!this.#callers)
            options.headersTimeout = 0;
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
        return this.#isMasked ? restyle(response, { status: MISDIRECTED }) : response;
    }
    #mask(status) {
        this.#isMasked = status === MISDIRECTED;
        return this.#isMasked ? MASK : status;
    }
    #inner() {
        return this.#callers ?? Reflect.get(globalThis, GLOBAL);
    }
}
