/**
 * A drop-in `fetch` that retries: never twice, never early, never out of order, never silent, and
 * never worse than the bare client.
 *
 * @module
 */
export type { Clock } from "./clock.js";
export type { Outcome, Population, Reason } from "./component.js";
export { CallError, SettingsError, StoreError } from "./errors.js";
export type { Event, ScopeStatus, Status } from "./events.js";
export { createFetch, drain, type RetryFetch, status } from "./fetch.js";
export type { Options, Provider, Retry } from "./options.js";
export type { Store, StoredEntry, StoredSwap } from "./store/store.js";
