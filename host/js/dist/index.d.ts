/**
 * A drop-in `fetch` that retries: never twice, never early, never out of order, never silent.
 *
 * @module
 */
export type { Clock } from "./clock.js";
export type { Event, Outcome, Population, Provider, Reason } from "./component.js";
export { CallError, SettingsError } from "./errors.js";
export { createFetch, type RetryFetch } from "./fetch.js";
export type { Options, Retry } from "./options.js";
