/** The store in an SQLite file, with the schema that the Rust and Python hosts use too. */

import type { DatabaseSync, StatementSync } from "node:sqlite";
import { StoreError } from "../errors.js";
import { node } from "../platform.js";
import type { Store, StoredEntry, StoredSwap } from "./store.js";

const APPLICATION_ID = 0x72707273;
const VERSION = 1;
const SCHEMA = `
  CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL NOT NULL);
  CREATE TABLE entries (seq INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, value TEXT NOT NULL, expires REAL NOT NULL);
  CREATE INDEX records_expires ON records (expires);
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${VERSION};`;

const STATEMENTS = {
  get: "SELECT value FROM records WHERE key = ? AND expires > ?",
  set: "INSERT OR REPLACE INTO records (key, value, expires) VALUES (?, ?, ?)",
  put: "INSERT OR REPLACE INTO entries (key, value, expires) VALUES (?, ?, ?)",
  read: "SELECT seq, key, value, expires FROM entries WHERE seq > ? ORDER BY seq",
  // The limit keeps one sweep from blocking the event loop.
  sweepRecords: `DELETE FROM records WHERE rowid IN
    (SELECT rowid FROM records WHERE expires <= ? LIMIT 5000)`,
  sweepEntries: "DELETE FROM entries WHERE expires <= ?",
};

/** How long to wait for another process's lock, and how often to try it. */
const [BUSY_MS, BUSY_STEP_MS] = [5000, 2];
const SQLITE_BUSY = 5;
const SWEEP_MS = 1000;

/** One connection to the file. */
export class SqliteStore implements Store {
  readonly #path: string;
  readonly #database: DatabaseSync;
  readonly #statements: Record<keyof typeof STATEMENTS, StatementSync>;
  #lastSeq = 0;
  #sweepAt = 0;

  /**
   * Makes the file if it is missing, and gives the name that all paths to it share.
   *
   * @throws {StoreError} If there can be no such file.
   */
  static identify(path: string): string {
    const fs = node?.getBuiltinModule("node:fs");
    if (!fs || !node?.getBuiltinModule("node:sqlite")) {
      throw new StoreError(
        "a store in a file needs node:sqlite, which comes with Node 22.13 and later; " +
          "upgrade, or pass a store of your own",
      );
    }
    try {
      // SQLite gives the -wal and -shm files the same mode. A file that exists is left unopened:
      // closing it would drop every lock that this process has on it.
      if (!fs.existsSync(path)) fs.closeSync(fs.openSync(path, "a", 0o600));
      return fs.realpathSync(path);
    } catch (error) {
      throw unusable(path, error);
    }
  }

  /** @throws {StoreError} If the file is damaged, locked, or not a store of this version. */
  constructor(path: string) {
    this.#path = path;
    let database: DatabaseSync | undefined;
    try {
      const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
      const opened = new DatabaseSync(path);
      database = opened;
      prepareFile(opened, path);
      const statements = Object.entries(STATEMENTS).map(([name, sql]) => [
        name,
        opened.prepare(sql),
      ]);
      this.#statements = Object.fromEntries(statements);
      this.#database = opened;
      // From here on a lock is waited for on a timer, so that the event loop keeps turning.
      opened.exec("PRAGMA busy_timeout = 0");
    } catch (error) {
      database?.close();
      throw unusable(path, error);
    }
  }

  /** See {@link Store.swap}. The swaps are one transaction, and so cost one flush of the disk. */
  swap(swaps: StoredSwap[]): Promise<(string | undefined)[]> {
    const { get, set } = this.#statements;
    return this.#write((now) =>
      swaps.map(({ key, expected, value, expires }) => {
        const was = (get.get(key, now) as { value: string } | undefined)?.value;
        if (value !== undefined && was === expected) set.run(key, value, expires);
        return was;
      }),
    );
  }

  /** See {@link Store.put}. */
  put(entries: StoredEntry[]): Promise<void> {
    return this.#write(() => {
      for (const { key, value, expires } of entries) this.#statements.put.run(key, value, expires);
    });
  }

  /** See {@link Store.read}. */
  read(all: boolean): Promise<StoredEntry[]> {
    return this.#patiently(() => {
      const rows: unknown = this.#statements.read.all(all ? 0 : this.#lastSeq);
      const entries = rows as (StoredEntry & { seq: number })[];
      this.#lastSeq = entries.at(-1)?.seq ?? this.#lastSeq;
      return entries;
    });
  }

  /** Closes the connection. */
  close(): void {
    this.#database.close();
  }

  #write<T>(work: (now: number) => T): Promise<T> {
    return this.#patiently(() =>
      transact(this.#database, () => {
        const now = Date.now();
        if (now >= this.#sweepAt) {
          this.#sweepAt = now + SWEEP_MS;
          this.#statements.sweepRecords.run(now);
          this.#statements.sweepEntries.run(now);
        }
        return work(now);
      }),
    );
  }

  async #patiently<T>(work: () => T): Promise<T> {
    for (const until = performance.now() + BUSY_MS; ; ) {
      try {
        return work();
      } catch (error) {
        if (!isBusy(error) || performance.now() > until) throw unusable(this.#path, error);
      }
      await new Promise((resolve) => setTimeout(resolve, BUSY_STEP_MS));
    }
  }
}

/** Checks that the file is a store, and makes it one if it is empty. Any other is left as it is. */
function prepareFile(database: DatabaseSync, path: string): void {
  database.exec(`PRAGMA busy_timeout = ${BUSY_MS}; PRAGMA synchronous = FULL`);
  if (isEmpty(database)) {
    process.getBuiltinModule("node:fs").chmodSync(path, 0o600);
    transact(database, () => isEmpty(database) && database.exec(SCHEMA));
  }
  // SQLite does not wait for the lock that changing the journal mode needs.
  for (const until = performance.now() + BUSY_MS; ; ) {
    try {
      database.exec("PRAGMA journal_mode = WAL");
      return;
    } catch (error) {
      if (!isBusy(error) || performance.now() > until) throw error;
    }
  }
}

/** @throws If the database is neither empty nor a store of this version. */
function isEmpty(database: DatabaseSync): boolean {
  const query = `SELECT application_id AS id, user_version AS version,
    (SELECT count(*) FROM sqlite_schema) AS objects FROM pragma_application_id, pragma_user_version`;
  const { id, version, objects } = database.prepare(query).get() as Record<string, number>;
  if (id === 0 && version === 0 && objects === 0) return true;
  if (id !== APPLICATION_ID) throw new Error("it is another program's database");
  if (version === VERSION) return false;
  throw new Error(`it has version ${version}, and this reprise knows only version ${VERSION}`);
}

function transact<T>(database: DatabaseSync, work: () => T): T {
  database.exec("BEGIN IMMEDIATE");
  try {
    const result = work();
    database.exec("COMMIT");
    return result;
  } catch (error) {
    try {
      database.exec("ROLLBACK");
    } catch {
      // After some errors, such as a full disk, SQLite has rolled back already.
    }
    throw error;
  }
}

function isBusy(error: unknown): boolean {
  return (Object(error).errcode & 0xff) === SQLITE_BUSY;
}

function unusable(path: string, cause: unknown): StoreError {
  return new StoreError(`the store ${path} cannot be used: ${Object(cause).message}`, { cause });
}
