/**
 * Options that put reprise under a client library, and switch off the library's own retries and
 * its timeout, which would otherwise cut across waits. None of this imports the library.
 *
 * @module
 */
import { type RetryFetch } from "./fetch.js";
import type { Options } from "./options.js";
/** A `fetch` that fits a library's own declaration of it, whether node-fetch's or undici's. */
export type LibraryFetch = (url: any, init?: any) => Promise<any>;
/** Options for grammY's API client. */
export interface GrammyOptions {
    /** Makes the requests. */
    fetch: LibraryFetch;
    /** As good as none. */
    timeoutSeconds: number;
}
/** Options for `REST` of @discordjs/rest. */
export interface DiscordOptions {
    /** Makes the requests. */
    makeRequest: LibraryFetch;
    /** None: the library would resend under a new nonce. */
    retries: number;
    /** As good as none. */
    timeout: number;
    /** No limit, since reprise paces. */
    globalRequestsPerSecond: number;
    /** Makes a 429 that reprise gave up on a `RateLimitError`, where it would be retried for ever. */
    rejectOnRateLimit: () => boolean;
}
/** Options for the OpenAI and Anthropic SDKs. */
export interface SdkOptions {
    /** Makes the requests. */
    fetch: RetryFetch;
    /** None, unless `retry.mode` leaves retrying to the SDK. */
    maxRetries?: number;
    /** As good as none. */
    timeout: number;
}
/** For grammY: `new Bot(token, { client: grammyOptions() })`. Leave auto-retry out. */
export declare function grammyOptions(options?: Options): GrammyOptions;
/** For @discordjs/rest: `new REST(discordOptions())`, or the `rest` option of discord.js. */
export declare function discordOptions(options?: Options): DiscordOptions;
/** For the OpenAI SDK: `new OpenAI(openaiOptions())`. reprise does the retrying. */
export declare function openaiOptions(options?: Options): SdkOptions;
/** For the Anthropic SDK: `new Anthropic(anthropicOptions())`. reprise does the retrying. */
export declare function anthropicOptions(options?: Options): SdkOptions;
