/** Presets for grammY and Telegraf. */

import { LONGEST_TIMER_MS } from "../clock.js";
import { createFetch, type RetryFetch } from "../fetch.js";
import type { Options } from "../options.js";
import { toHeaderMap } from "../outgoing.js";
import { agentsFor } from "./agent.js";
import type { LibraryFetch } from "./http.js";
import { isInUpdate, keyByUpdate, nextKey, type UpdateContext } from "./updates.js";

/** Options for grammY's API client. */
export interface GrammyOptions {
  /** Makes the requests. */
  fetch: LibraryFetch;
  /** As good as none. */
  timeoutSeconds: number;
  /** Always says no. grammY asks only inside a webhook, which is how reprise knows of one. */
  canUseWebhookReply: () => boolean;
}

/** As much of a `Telegraf` as is used. */
export interface TelegrafBot {
  telegram: { options: object };
  use(
    middleware: (
      context: UpdateContext & { telegram: { options: object } },
      next: () => Promise<void>,
    ) => Promise<void>,
  ): unknown;
}

/**
 * `webhookCallback` fails after 10 s, and Telegram then sends the update again. A reply with no key
 * must be over by then, or each copy of it would sit out the same wait and be posted.
 */
const WITHIN_WEBHOOK = "maxWaitMs=3000, deadlineMs=9500";

/**
 * For grammY: `new Bot(token, { client: grammyOptions() })`, and then `bot.use(keyByUpdate())`.
 * Leave auto-retry out.
 */
export function grammyOptions(options: Options = {}): GrammyOptions {
  const fetch = createFetch({ provider: "telegram", ...options });
  const { maxWaitMs, deadlineMs } = options.retry ?? {};
  const hasOwnBounds = maxWaitMs !== undefined || deadlineMs !== undefined;
  let isInWebhook = false;

  const send = (url: string | URL, init: RequestInit = {}): Promise<Response> => {
    const isHurried = isInWebhook && !hasOwnBounds && !isInUpdate();
    isInWebhook = false;
    return sendKeyed(
      fetch,
      url,
      isHurried ? withHeader(init, "reprise-retry", WITHIN_WEBHOOK) : init,
    );
  };
  return {
    fetch: Object.assign(send, fetch),
    timeoutSeconds: Math.floor(LONGEST_TIMER_MS / 1000),
    // grammY calls this just before `fetch`, with nothing in between.
    canUseWebhookReply: () => {
      isInWebhook = true;
      return false;
    },
  };
}

/**
 * For Telegraf, before any handler is added: `withTelegraf(new Telegraf(token))`. It derives keys
 * from updates as {@link keyByUpdate} does, and returns the bot.
 */
export function withTelegraf<Bot extends TelegrafBot>(bot: Bot, options: Options = {}): Bot {
  const fetch = createFetch({ provider: "telegram", ...options });
  const agent = agentsFor((url, init) => sendKeyed(fetch, url, init));
  const keyed = keyByUpdate();
  // Telegraf makes a client for each update, and drops an `agent` option unless the root is HTTPS.
  Object.assign(bot.telegram.options, { agent });
  bot.use((context, next) => {
    Object.assign(context.telegram.options, { agent });
    return keyed(context, next);
  });
  return bot;
}

function sendKeyed(fetch: RetryFetch, url: string | URL, init: RequestInit): Promise<Response> {
  const key = nextKey(String(url), init.body);
  return fetch(url, key === undefined ? init : withHeader(init, "reprise-key", key));
}

/** The options with a header added, unless they have it already. */
function withHeader(init: RequestInit, name: string, value: string): RequestInit {
  return { ...init, headers: { [name]: value, ...toHeaderMap(init.headers) } };
}
