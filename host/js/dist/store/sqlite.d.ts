/** The store in an SQLite file, with the schema that the Rust and Python hosts use too. */
import type { Store, StoredEntry, StoredSwap } from "./store.js";
/** One connection to the file. */
export declare class SqliteStore implements Store {
    #private;
    /**
     * Makes the file if it is missing, and gives the name that all paths to it share.
     *
     * @throws {StoreError} If there can be no such file.
     */
    static identify(path: string): string;
    /** @throws {StoreError} If the file is damaged, locked, or not a store of this version. */
    constructor(path: string);
    /** See {@link Store.swap}. The swaps are one transaction, and so cost one flush of the disk. */
    swap(swaps: StoredSwap[]): Promise<(string | undefined)[]>;
    /** See {@link Store.put}. */
    put(entries: StoredEntry[]): Promise<void>;
    /** See {@link Store.read}. */
    read(all: boolean): Promise<StoredEntry[]>;
    /** Closes the connection. */
    close(): void;
}
