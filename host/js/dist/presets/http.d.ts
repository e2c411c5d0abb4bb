/** Presets for Discord, Slack and axios. */
import type { Options } from "../options.js";
/** A `fetch` that fits a library's own declaration of it, whether node-fetch's or undici's. */
export type LibraryFetch = (url: any, init?: any) => Promise<any>;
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
/** Options for `WebClient` of @slack/web-api. */
export interface SlackOptions {
    /** Makes the requests. */
    fetch: LibraryFetch;
    /** None: the library would resend a message that may have been posted. */
    retryConfig: {
        retries: number;
    };
    /** Makes a 429 that reprise gave up on an error, where it would pause every channel. */
    rejectRateLimitedCalls: boolean;
    /** No limit, so that calls that wait for one channel do not hold up the others. */
    maxRequestConcurrency: number;
}
/** Options for `axios.create`. */
export interface AxiosOptions {
    /** The adapter that takes a `fetch`. */
    adapter: "fetch";
    /** Makes the requests. */
    env: {
        fetch: LibraryFetch;
    };
}
/** For @discordjs/rest: `new REST(discordOptions())`, or the `rest` option of discord.js. */
export declare function discordOptions(options?: Options): DiscordOptions;
/** For @slack/web-api 8: `new WebClient(token, slackOptions())`. */
export declare function slackOptions(options?: Options): SlackOptions;
/** For axios: `axios.create(axiosOptions())`. */
export declare function axiosOptions(options?: Options): AxiosOptions;
