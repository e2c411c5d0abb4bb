import { PAUSE_MS } from "../clock.js";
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

/** A loop that is blocked in every turn must still get its requests out. */
const MAX_TURNS = 4;

/** The event loop has read its sockets since this time. */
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
    polling ??= poll();
    return polling;
  }

  /** Keeps the runtime from resending, on its own, a request that must not be repeated. */
  secure(init: RequestInit, outgoing: Outgoing): void {
    forbidResends(init, () => isRepeatable(this.#settings, outgoing));
  }

  /**
   * Learns from the response to a request that started at `startedAt`, by `performance.now`. Sockets
   * have been read since then, though other work may have blocked the loop after that.
   */
  answered(response: Response, startedAt: number): void {
    // Only a response that came over a network has a URL.
    this.#hasSockets ||= Boolean(response.url);
    if (this.#hasSockets) polledAt = Math.max(polledAt, startedAt);
  }
}

/** Lets the event loop read its sockets, and again if that turn was itself blocked. */
async function poll(): Promise<void> {
  const turn = (): Promise<void> => new Promise((resolve) => later(resolve));
  // The turn that is running may have done its reading already.
  await turn();
  for (let left = MAX_TURNS; left > 0; left -= 1) {
    polledAt = performance.now();
    await turn();
    if (performance.now() - polledAt < PAUSE_MS) break;
  }
  polling = undefined;
}
