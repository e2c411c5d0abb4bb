import {
  createFetch,
  restyle
} from "./shared/TWICJ4HY.js";
import "./shared/CJ36DUXX.js";
import {
  LONGEST_TIMER_MS
} from "./shared/ALQTQHQD.js";
import "./shared/S23KWKER.js";

// host/js/src/presets.ts
function grammyOptions(options = {}) {
  return {
    fetch: createFetch({ provider: "telegram", ...options }),
    timeoutSeconds: Math.floor(LONGEST_TIMER_MS / 1e3)
  };
}
function discordOptions(options = {}) {
  const fetch = createFetch({ provider: "discord", ...options });
  return {
    makeRequest: async (url, init) => hideBucket(await fetch(url, init)),
    retries: 0,
    timeout: LONGEST_TIMER_MS,
    globalRequestsPerSecond: Number.POSITIVE_INFINITY,
    rejectOnRateLimit: () => true
  };
}
function openaiOptions(options = {}) {
  return sdkOptions({ provider: "openai", ...options });
}
function anthropicOptions(options = {}) {
  return sdkOptions({ provider: "anthropic", ...options });
}
function sdkOptions(options) {
  const mode = options.retry?.mode ?? "own";
  const fetch = createFetch({ ...options, retry: { ...options.retry, mode } });
  return { fetch, timeout: LONGEST_TIMER_MS, ...mode === "own" && { maxRetries: 0 } };
}
function hideBucket(response) {
  const hidden = ["x-ratelimit-remaining", "x-ratelimit-bucket"];
  if (!hidden.some((name) => response.headers.has(name))) return response;
  const copy = restyle(response, {});
  for (const name of hidden) copy.headers.delete(name);
  return copy;
}
export {
  anthropicOptions,
  discordOptions,
  grammyOptions,
  openaiOptions
};
