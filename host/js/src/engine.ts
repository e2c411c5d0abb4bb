/** An instance of the component with its clock, stores and sleeping calls, rebuilt after a trap. */

import { type Clock, systemClock } from "./clock.js";
import { type CallId, type Entry, type Policy, startPolicy, type Turn } from "./component.js";
import type { Status } from "./events.js";
import type { Options } from "./options.js";
import { Link, type Sharer } from "./store/link.js";
import { SqliteStore } from "./store/sqlite.js";
import type { Store } from "./store/store.js";

/** The instance that a call was in is gone. */
export class Trapped extends Error {}

/** Something that sleeps until another call's turn wakes it. */
export interface Sleeper {
  /** Ends its wait, or the one that it is about to begin. */
  wake(): void;
}

/** What serves the calls of many clients, whatever their settings. */
export class Engine {
  /** It outlives its clients, so that a client made for each request still honours holds. */
  static readonly shared: Engine = new Engine();

  /** The time that every instance is told. */
  readonly clock: Clock;
  /** The open stores, by the file's path or the user's object. */
  readonly #links = new Map<string | Store, Link>();
  #seed: bigint | undefined;
  #instance: Instance | undefined;

  /** The thread's engine, unless the options ask for another. */
  static for({ isolated, clock, seed }: Options): Engine {
    return isolated || clock || seed !== undefined ? new Engine(clock, seed) : Engine.shared;
  }

  private constructor(clock: Clock = systemClock, seed?: bigint) {
    this.clock = clock;
    this.#seed = seed;
  }

  /** The instance for new calls. */
  current(): Instance {
    if (!this.#instance || this.#instance.trap) {
      const publish = (entries: Entry[]): void => {
        for (const link of this.#links.values()) link.put(entries);
      };
      this.#instance = new Instance(startPolicy({ opaque: "" }, this.#seed), this.clock, publish);
      // The same seed again would repeat nonces.
      this.#seed = undefined;
    }
    return this.#instance;
  }

  /** Why calls are slow. */
  status(): Status {
    return JSON.parse(this.current().run((policy) => policy.status(this.clock.now())));
  }

  /**
   * Opens a store, or joins the clients that have it open. It stays open until each has released it.
   *
   * @throws {StoreError} If the file cannot be used.
   */
  link(store: string | Store): Link {
    const name = typeof store === "string" ? SqliteStore.identify(store) : store;
    let link = this.#links.get(name);
    if (!link) {
      const opened = typeof name === "string" ? new SqliteStore(name) : name;
      const close = (): void => {
        this.#links.delete(name);
        if (opened instanceof SqliteStore) opened.close();
      };
      link = new Link(opened, () => this.current(), close);
      this.#links.set(name, link);
    }
    link.retain();
    return link;
  }
}

/** An engine's component, until it traps. A call stays with the instance that it entered. */
export class Instance implements Sharer {
  /** Set once it has failed, which is for good. */
  trap: Trapped | undefined;
  readonly #policy: Policy;
  readonly #clock: Clock;
  readonly #publish: (entries: Entry[]) => void;
  readonly #sleepers = new Map<CallId, Sleeper>();
  #lastId = 0;

  /** Takes over a policy that has been started. What it has to tell others goes to `publish`. */
  constructor(policy: Policy, clock: Clock, publish: (entries: Entry[]) => void) {
    this.#policy = policy;
    this.#clock = clock;
    this.#publish = publish;
  }

  /** A name for a new call. */
  newId(): CallId {
    this.#lastId = (this.#lastId + 1) >>> 0;
    return this.#lastId;
  }

  /**
   * Calls into the component.
   *
   * @throws {Trapped} If it traps, or has before.
   */
  run<T>(act: (policy: Policy) => T): T {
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
  turn(ask: "next" | "cancel", id: CallId, sleeper?: Sleeper): Turn {
    const turn = this.run((policy) => policy[ask](id, this.#clock.now()));
    if (sleeper && turn.step.tag === "wait") this.#sleepers.set(id, sleeper);
    else this.forget(id);
    if (turn.entries.length > 0) this.#publish(turn.entries);
    this.wake(turn.wake);
    return turn;
  }

  /** Ends the waits of these calls. */
  wake(ids: Iterable<CallId>): void {
    for (const id of ids) {
      this.#sleepers.get(id)?.wake();
      this.forget(id);
    }
  }

  /** Lets go of a call's sleeper. */
  forget(id: CallId): void {
    this.#sleepers.delete(id);
  }

  /** See {@link Sharer.share}. */
  share(all: boolean): void {
    this.#publish(this.run((policy) => policy.share(this.#clock.now(), all)));
  }

  /** See {@link Sharer.merge}. */
  merge(entries: Entry[]): void {
    this.wake(this.run((policy) => policy.merge(this.#clock.now(), entries)));
  }
}
