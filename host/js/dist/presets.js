/**
 * Options that put reprise under a client library, and switch off the library's own retries and
 * its timeout, which would otherwise cut across waits. None of this imports the library.
 *
 * @module
 */
import { LONGEST_TIMER_MS } from "./clock.js";
import { createFetch } from "./fetch.js";
import { restyle } from "./response.js";
/** For grammY: `new Bot(token, { client: grammyOptions() })`. Leave auto-retry out. */
export function grammyOptions(options = {}) {
    return {
        fetch: createFetch({ provider: "telegram", ...options }),
        timeoutSeconds: Math.floor(LONGEST_TIMER_MS / 1000),
    };
}
/** For @discordjs/rest: `new REST(discordOptions())`, or the `rest` option of discord.js. */
export function discordOptions(options = {}) {
    const fetch = createFetch({ provider: "discord", ...options });
    return {
        makeRequest: async (url, init) => hideBucket(await fetch(url, init)),
        retries: 0,
        timeout: LONGEST_TIMER_MS,
        globalRequestsPerSecond: Number.POSITIVE_INFINITY,
        rejectOnRateLimit: () => true,
    };
}
/** For the OpenAI SDK: `new OpenAI(openaiOptions())`. reprise does the retrying. */
export function openaiOptions(options = {}) {
    return sdkOptions({ provider: "openai", ...options });
}
/** For the Anthropic SDK: `new Anthropic(anthropicOptions())`. reprise does the retrying. */
export function anthropicOptions(options = {}) {
    return sdkOptions({ provider: "anthropic", ...options });
}
function sdkOptions(options) {
    const mode = options.retry?.mode ?? "own";
    const fetch = createFetch({ ...options, retry: { ...options.retry, mode } });
    return { fetch, timeout: LONGEST_TIMER_MS, ...(mode === "own" && { maxRetries: 0 }) };
}
/**
 * Told that a bucket is empty, the library would throw where reprise waits. Told a bucket's name,
 * it would open a second queue for the route, whose messages overtake those in the first.
 */
function hideBucket(response) {
    const hidden = ["x-ratelimit-remaining", "x-ratelimit-bucket"];
    if (!hidden.some((name) => response.headers.has(name)))
        return response;
    const copy = restyle(response, {});
    for (const name of hidden)
        copy.headers.delete(name);
    return copy;
}
