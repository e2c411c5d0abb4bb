/** Presets for Discord, Slack and axios. */

import { LONGEST_TIMER_MS } from "../clock.js";
import { createFetch } from "../fetch.js";
import type { Options } from "../options.js";
import { restyle } from "../response.js";

/** A `fetch` that fits a library's own declaration of it, whether node-fetch's or undici's. */
// biome-ignore lint/suspicious/noExplicitAny: those types clash, and neither is a dependency.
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
  retryConfig: { retries: number };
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
  env: { fetch: LibraryFetch };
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

/** For @slack/web-api 8: `new WebClient(token, slackOptions())`. */
export function slackOptions(options: Options = {}): SlackOptions {
  return {
    fetch: createFetch({ provider: "slack", ...options }),
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    maxRequestConcurrency: Number.POSITIVE_INFINITY,
  };
}

/** For axios: `axios.create(axiosOptions())`. */
export function axiosOptions(options: Options = {}): AxiosOptions {
  return { adapter: "fetch", env: { fetch: createFetch(options) } };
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
