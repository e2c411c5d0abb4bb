/** Keeping an engine and a store in step: swaps in groups, and entries in both directions. */
import type { Entry, Swap, Swapped } from "../component.js";
import type { Store } from "./store.js";
/** The engine's side of a link. */
export interface Sharer {
    /** Has the engine put its entries: those that are due, or `all` that are in force. */
    share(all: boolean): void;
    /** Gives the engine entries from the store. */
    merge(entries: Entry[]): void;
}
/** One store, as used by one engine. */
export declare class Link {
    #private;
    /** `current` gives the engine's instance. `onClose` follows the last {@link release}. */
    constructor(store: Store, current: () => Sharer, onClose: () => void);
    /** Counts a client. */
    retain(): void;
    /** Counts a client out. */
    release(): void;
    /** Gives an instance what is in the store, once. A call must wait for the promise, if any. */
    loadInto(instance: Sharer): Promise<void> | undefined;
    /** Ticks if that is due, where the link has no timer of its own. */
    pulse(): void;
    /** Makes a swap, together with the others that come in this turn of the event loop. */
    swap(swap: Swap): Promise<Swapped>;
    /** Writes a call's result. Its caller is answered even if that fails. */
    record(swap: Swap): Promise<void>;
    /** Writes entries, before the caller whose turn gave them can hear of its outcome and exit. */
    put(entries: Entry[]): void;
}
