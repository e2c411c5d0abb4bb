/**
 * A drop-in `fetch` that retries: never twice, never early, never out of order, never silent.
 *
 * @module
 */
export { CallError, SettingsError } from "./errors.js";
export { createFetch } from "./fetch.js";
