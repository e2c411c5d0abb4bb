/** Keeping an engine and a store in step: swaps in groups, and entries in both directions. */

import type { Entry, Swap, Swapped } from "../component.js";
import { later, runtime } from "../platform.js";
import type { Store, StoredEntry } from "./store.js";

const TICK_MS = 250;
/** How long an operation may take. A store that hangs must not hang every keyed call. */
const PATIENCE_MS = 10_000;
/** How long the first calls wait for the holds that the store knows of. */
const LOAD_MS = 1000;
/** The expiry of what never expires. */
const NEVER = 1e15;

/**
 * On workerd a timer or a promise belongs to one request, and dies with it. So there no call waits
 * for another's work on the store, and the live calls take turns to tick.
 */
const SHARES_WORK = runtime !== "workerd";

/** The engine's side of a link. */
export interface Sharer {
  /** Has the engine put its entries: those that are due, or `all` that are in force. */
  share(all: boolean): void;
  /** Gives the engine entries from the store. */
  merge(entries: Entry[]): void;
}

/** One store, as used by one engine. */
export class Link {
  readonly #store: Store;
  readonly #current: () => Sharer;
  readonly #onClose: () => void;
  #users = 0;
  #ticker: ReturnType<typeof setInterval> | undefined;
  /** The instance that has been given the store's entries, or is waiting for them. */
  #loaded: Sharer | undefined;
  #loading: Promise<void> | undefined;
  #tickedAt = Number.NEGATIVE_INFINITY;
  #needsAll = true;
  #isReading = false;
  /** The swaps that wait for the next commit. */
  #swaps: { swap: Swap; answer: (swapped: Swapped) => void }[] = [];
  #isCommitting = false;
  /** The entries that have yet to be written. */
  readonly #unwritten = new Map<string, StoredEntry>();
  #isWriting = false;
  readonly #failing = new Set<string>();

  /** `current` gives the engine's instance. `onClose` follows the last {@link release}. */
  constructor(store: Store, current: () => Sharer, onClose: () => void) {
    this.#store = store;
    this.#current = current;
    this.#onClose = onClose;
  }

  /** Counts a client. */
  retain(): void {
    this.#users += 1;
  }

  /** Counts a client out. */
  release(): void {
    if (--this.#users > 0) return;
    clearInterval(this.#ticker);
    this.#onClose();
  }

  /** Gives an instance what is in the store, once. A call must wait for the promise, if any. */
  loadInto(instance: Sharer): Promise<void> | undefined {
    if (this.#loaded !== instance) {
      this.#loaded = instance;
      this.#needsAll = true;
      instance.share(true);
    } else if (SHARES_WORK) {
      return this.#loading;
    } else if (!this.#needsAll && !this.#isTickDue()) {
      return undefined;
    }
    if (SHARES_WORK) this.#ticker ??= setInterval(() => this.#tick(), TICK_MS);
    else this.#beat(instance);
    Object(this.#ticker).unref?.();
    const loaded = (): void => {
      this.#loading = undefined;
    };
    this.#loading = within(LOAD_MS, this.#read(instance)).then(loaded, loaded);
    return this.#loading;
  }

  /** Ticks if that is due, where the link has no timer of its own. */
  pulse(): void {
    if (!SHARES_WORK && this.#isTickDue()) this.#tick();
  }

  /** Makes a swap, together with the others that come in this turn of the event loop. */
  swap(swap: Swap): Promise<Swapped> {
    return new Promise((answer) => {
      this.#swaps.push({ swap, answer });
      if (!SHARES_WORK) this.#commit();
      else if (!this.#isCommitting) later(() => this.#commit());
      this.#isCommitting = true;
    });
  }

  /** Writes a call's result. Its caller is answered even if that fails. */
  async record(swap: Swap): Promise<void> {
    await this.swap(swap);
  }

  /** Writes entries, before the caller whose turn gave them can hear of its outcome and exit. */
  put(entries: Entry[]): void {
    for (const { key, value, ttlMs } of entries) {
      this.#unwritten.set(key, { key, value, expires: expiryOf(ttlMs) });
    }
    if ((SHARES_WORK && this.#isWriting) || this.#unwritten.size === 0) return;
    this.#isWriting = true;
    queueMicrotask(() => this.#write());
  }

  async #commit(): Promise<void> {
    const group = this.#swaps.splice(0);
    const swaps = group.map(({ swap: { key, expected, value, ttlMs } }) => {
      return { key, expected, value, expires: expiryOf(ttlMs) };
    });
    let results: Swapped[];
    try {
      const values = await this.#attempt("record a key", () => this.#store.swap(swaps));
      const isValid = values.every((value) => typeof (value ?? "") === "string");
      if (!isValid || values.length !== swaps.length) {
        throw new TypeError("the store's swap must return a string or undefined for each swap");
      }
      results = values.map((value) => ({ tag: "was", val: value ?? undefined }));
    } catch (error) {
      results = group.map(() => ({ tag: "failed", val: messageOf(error) }));
    }
    for (const [index, result] of results.entries()) group[index]?.answer(result);
    this.#isCommitting = this.#swaps.length > 0;
    if (this.#isCommitting) later(() => this.#commit());
  }

  async #write(): Promise<void> {
    try {
      while (this.#unwritten.size > 0) {
        const entries = [...this.#unwritten.values()];
        await this.#attempt("share holds", () => this.#store.put(entries));
        for (const entry of entries) {
          if (this.#unwritten.get(entry.key) === entry) this.#unwritten.delete(entry.key);
        }
      }
    } catch {
      // The next tick tries again with those that still hold.
      for (const { key, expires } of this.#unwritten.values()) {
        if (expires <= Date.now()) this.#unwritten.delete(key);
      }
    }
    this.#isWriting = false;
  }

  async #read(instance: Sharer): Promise<void> {
    this.#isReading = true;
    try {
      const all = this.#needsAll;
      const stored = await this.#attempt("read holds", () => this.#store.read(all));
      const now = Date.now();
      const entries = stored
        .map(({ key, value, expires }) => ({
          key: `${key}`,
          value: `${value}`,
          ttlMs: expires - now,
        }))
        .filter(({ ttlMs }) => ttlMs > 0);
      if (entries.length > 0) instance.merge(entries);
      if (all && instance === this.#loaded) this.#needsAll = false;
    } finally {
      this.#isReading = false;
    }
  }

  /** Shows other processes that this one is alive. */
  #beat(instance: Sharer): void {
    this.#tickedAt = Date.now();
    instance.share(false);
  }

  #isTickDue(): boolean {
    return Date.now() - this.#tickedAt >= TICK_MS;
  }

  async #tick(): Promise<void> {
    try {
      const instance = this.#current();
      if (instance !== this.#loaded) return await this.loadInto(instance);
      this.#beat(instance);
      if (!SHARES_WORK || !this.#isReading) await this.#read(instance);
    } catch {
      // A store's failure has been logged, and a trap is reported by the calls that it ends.
    }
  }

  /** Runs an operation of the store, and logs the first of a run of failures. */
  async #attempt<T>(purpose: string, operation: () => T | Promise<T>): Promise<T> {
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
}

function within<T>(ms: number, work: T | Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`it gave no answer in ${ms / 1000} s`)), ms);
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}

function expiryOf(ttlMs: number): number {
  return Math.min(Date.now() + ttlMs, NEVER);
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
