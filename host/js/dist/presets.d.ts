/**
 * Set-ups that put reprise under a client library, and switch off the library's own retries and
 * its timeout, which would otherwise cut across waits. None of this imports the library.
 *
 * @module
 */
export * from "./presets/http.js";
export * from "./presets/models.js";
export * from "./presets/telegram.js";
export { keyByUpdate } from "./presets/updates.js";
