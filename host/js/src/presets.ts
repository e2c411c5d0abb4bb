/**
 * Options that put reprise under a client library, and switch off the library's own retries and
 * its timeout, which would otherwise cut across waits. None of this imports the library.
 *
 * @module
 */

import { LONGEST_TIMER_MS } from "./clock.js";
import { createFetch, type RetryFetch } from "./fetch.js";
import type { Options } from "./options.js";
import { restyle } from "./response.js";

/** A `fetch` that fits a library's own declaration of it, whether node-fetch's or undici's. */
// biome-ignore lint/suspicious/noExplicitAny: those types clash, and neither is a dependency.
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
export function grammyOptions(options: Options = {}): GrammyOptions {
  return {
    fetch: createFetch({ provider: "telegram", ...options }),
    timeoutSeconds: Math.floor(LONGEST_TIMER_MS / 1000),
  };
}

/** For @discordjs/rest: `new REST(discordOptions())`, or the `rest` option of discord.js. */
export function discordOptions(options: Options = {}): DiscordOptions {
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
export function openaiOptions(options: Options = {}): SdkOptions {
  return sdkOptions({ provider: "openai", ...options });
}

/** For the Anthropic SDK: `new Anthropic(anthropicOptions())`. reprise does the retrying. */
export function anthropicOptions(options: Options = {}): SdkOptions {
  return sdkOptions({ provider: "anthropic", ...options });
}

function sdkOptions(options: Options): SdkOptions {
  const mode = options.retry?.mode ?? "own";
  const fetch = createFetch({ ...options, retry: { ...options.retry, mode } });
  return { fetch, timeout: LONGEST_TIMER_MS, ...(mode === "own" && { maxRetries: 0 }) };
}

/**
 * Told that a bucket is empty, the library would throw where reprise waits. Told a bucket's name,
 * it would open a second queue for the route, whose messages overtake those in the first.
 */
function hideBucket(response: Response): Response {
  const hidden = ["x-ratelimit-remaining", "x-ratelimit-bucket"];
  if (!hidden.some((name) => response.headers.has(name))) return response;
  const copy = restyle(response, {});
  for (const name of hidden) copy.headers.delete(name);
  return copy;
}
