/** What the calls of one `createFetch` have in common. */

import type { ClientId, Settings } from "./component.js";
import { Engine, type Instance } from "./engine.js";
import type { Event } from "./events.js";
import type { Options } from "./options.js";
import { later } from "./platform.js";
import { resolveSettings } from "./settings.js";
import type { Link } from "./store/link.js";
import { isStore } from "./store/store.js";
import { type Send, Transport } from "./transport/transport.js";

/** How long draining lets calls go on waiting. It fits in Kubernetes' 30 s before it kills. */
const GRACE_MS = 10_000;

/** What a client has to give back. It does not lead to the client, which can thus be collected. */
interface Holdings {
  link: Link | undefined;
  entry: { instance: Instance; id: ClientId } | undefined;
}

const collected = new FinalizationRegistry<Holdings>((holdings) => {
  holdings.link?.release();
  unregister(holdings);
});

/** The clients of this thread that have calls under way, each with how many. */
const busy = new Map<Client, number>();
/** What to tell when a client's last call ends. */
const idleWatchers = new Set<() => void>();

/** Settings, a transport and a store, for calls that go through one engine. */
export class Client {
  readonly engine: Engine;
  readonly transport: Transport;
  readonly store: Link | undefined;
  readonly onEvent: ((event: Event) => void) | undefined;
  readonly #settings: Settings;
  readonly #holdings: Holdings;

  /** @throws {SettingsError | StoreError} If a setting is wrong, or the store cannot be used. */
  constructor(options: Options, send: Send) {
    this.#settings = resolveSettings(options);
    this.engine = Engine.for(options);
    this.transport = new Transport(send, this.#settings);
    this.onEvent = options.onEvent;
    const store = isStore(options.store) ? options.store : this.#settings.store;
    this.store = store === undefined ? undefined : this.engine.link(store);
    this.#holdings = { link: this.store, entry: undefined };
    collected.register(this, this.#holdings);
  }

  /** Its id in `instance`, to which it is added by its first call there. */
  idIn(instance: Instance): ClientId {
    const holdings = this.#holdings;
    if (holdings.entry?.instance !== instance) {
      holdings.entry = { instance, id: instance.run((policy) => policy.addClient(this.#settings)) };
    }
    return holdings.entry.id;
  }

  /** Counts a call that has started. */
  callStarted(): void {
    busy.set(this, (busy.get(this) ?? 0) + 1);
  }

  /** Counts a call that has ended, and whose result has been recorded. */
  callEnded(): void {
    const count = (busy.get(this) ?? 1) - 1;
    if (count > 0) {
      busy.set(this, count);
    } else {
      busy.delete(this);
      for (const watcher of idleWatchers) watcher();
    }
  }

  /** Makes each of its calls that would wait end `deferred`, until {@link reopen}. */
  close(): void {
    const { instance, id } = this.#holdings.entry ?? {};
    if (id === undefined || !instance || instance.trap) return;
    instance.wake(instance.run((policy) => policy.close(id)));
  }

  /** The policy closes a client for good, so the next call adds this one anew. */
  reopen(): void {
    unregister(this.#holdings);
  }
}

/** Waits until one client, or every client, has no call left. See `RetryFetch.drain`. */
export async function drainClients(only: Client | undefined, graceMs = GRACE_MS): Promise<void> {
  const remaining = (): Client[] =>
    [...busy.keys()].filter((client) => client === (only ?? client));
  const closed = new Set<Client>();
  let isGraceOver = false;
  let notify = (): void => {};
  const watcher = (): void => notify();
  const endGrace = (): void => {
    isGraceOver = true;
    notify();
  };
  const stopAlarm = (only?.engine ?? Engine.shared).clock.alarm(graceMs, endGrace, "wait");
  idleWatchers.add(watcher);
  try {
    for (;;) {
      // A handler that makes one call after another has none for a moment.
      await new Promise<void>((resolve) => later(resolve));
      const clients = remaining();
      if (clients.length === 0) break;
      for (const client of isGraceOver ? clients : []) {
        client.close();
        closed.add(client);
      }
      await new Promise<void>((resolve) => {
        notify = resolve;
      });
    }
  } finally {
    stopAlarm();
    idleWatchers.delete(watcher);
    for (const client of closed) client.reopen();
  }
}

function unregister(holdings: Holdings): void {
  const { entry } = holdings;
  holdings.entry = undefined;
  if (entry && !entry.instance.trap) entry.instance.run((policy) => policy.removeClient(entry.id));
}
