import type { Settings } from "../component.js";
import type { Outgoing } from "../outgoing.js";
import { later, node, runtime } from "../platform.js";
import { isRepeatable } from "../scratch.js";
import { forbidResends } from "./resends.js";
import { isBuiltIn } from "./undici.js";

/** The inner `fetch`. */
export type Send = (url: string, init: RequestInit) => Promise<Response>;

/** How long after the event loop last read its sockets a pooled connection is still trusted. */
const FRESH_MS = 5;

/** When the event loop was last seen reading its sockets. */
let polledAt = Number.NEGATIVE_INFINITY;
let polling: Promise<void> | undefined;

/** A client's inner `fetch`, and what is known about it. */
export class Transport {
  readonly send: Send;
  /** Whether it is Node's own, whose requests can be watched and stopped without a signal. */
  readonly isBuiltIn: boolean;
  /** Whether it has sockets, as a test's mock has not. */
  #hasSockets: boolean;
  readonly #settings: Settings;

  /** `settings` are those of the client. */
  constructor(send: Send, settings: Settings) {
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
  readiness(): Promise<void> | undefined {
    if (!this.#hasSockets || !node || runtime === "workerd") return undefined;
    if (!polling && performance.now() - polledAt < FRESH_MS) return undefined;
    polling ??= new Promise((resolve) => {
      // The first turn may be the one that is running, whose reading is over.
      later(() =>
        later(() => {
          polledAt = performance.now();
          polling = undefined;
          resolve();
        }),
      );
    });
    return polling;
  }

  /** Keeps the runtime from resending, on its own, a request that must not be repeated. */
  secure(init: RequestInit, outgoing: Outgoing): void {
    forbidResends(init, () => isRepeatable(this.#settings, outgoing));
  }

  /** Learns from a response. Only one that came over a network has a URL. */
  answered(response: Response): void {
    this.#hasSockets ||= Boolean(response.url);
    if (this.#hasSockets) polledAt = performance.now();
  }
}
