/** Presets for grammY and Telegraf. */
import type { Options } from "../options.js";
import type { LibraryFetch } from "./http.js";
import { type UpdateContext } from "./updates.js";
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
    telegram: {
        options: object;
    };
    use(middleware: (context: UpdateContext & {
        telegram: {
            options: object;
        };
    }, next: () => Promise<void>) => Promise<void>): unknown;
}
/**
 * For grammY: `new Bot(token, { client: grammyOptions() })`, and then `bot.use(keyByUpdate())`.
 * Leave auto-retry out.
 */
export declare function grammyOptions(options?: Options): GrammyOptions;
/**
 * For Telegraf, before any handler is added: `withTelegraf(new Telegraf(token))`. It derives keys
 * from updates as {@link keyByUpdate} does, and returns the bot.
 */
export declare function withTelegraf<Bot extends TelegrafBot>(bot: Bot, options?: Options): Bot;
