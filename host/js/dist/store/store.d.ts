/** What a store has to do. Keys and values are the policy's own, and a store never looks inside. */
/** A compare-and-swap on one record. A record that has expired is absent. */
export interface StoredSwap {
    key: string;
    /** Nothing is written unless the record has this value, or is absent for `undefined`. */
    expected: string | undefined;
    /** The new value. With `undefined` the record is only read. */
    value: string | undefined;
    /** When the new value expires, in milliseconds since the Unix epoch. */
    expires: number;
}
/** Something that processes tell one another, such as a hold. Entries are apart from records. */
export interface StoredEntry {
    key: string;
    value: string;
    /** In milliseconds since the Unix epoch. */
    expires: number;
}
/** A place that keeps keys and holds across restarts. An operation that fails should throw. */
export interface Store {
    /**
     * Makes the swaps in order, each atomically, and answers once the writes are durable. The answer
     * has the value that each record had before, with `undefined` or `null` for an absent one.
     */
    swap(swaps: StoredSwap[]): Awaitable<(string | undefined | null)[]>;
    /** Writes entries, each in place of any with the same key. */
    put(entries: StoredEntry[]): Awaitable<void>;
    /** The entries. Unless `all` is set, those that it has returned before may be left out. */
    read(all: boolean): Awaitable<StoredEntry[]>;
}
type Awaitable<T> = T | Promise<T>;
/** Whether the `store` option is a store of the user's own. */
export declare function isStore(option: unknown): option is Store;
export {};
