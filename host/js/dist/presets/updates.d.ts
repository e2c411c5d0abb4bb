/** Deriving keys from a Telegram update, so that a redelivered one repeats none of its replies. */
/** As much of a grammY or Telegraf context as is used. */
export interface UpdateContext {
    update: {
        update_id: number;
    };
}
/**
 * Middleware for grammY, to go before every handler: `bot.use(keyByUpdate())`.
 *
 * Each call that the handlers make through `grammyOptions` gets a `reprise-key` from the update's
 * id, the method, the chat, and how many such calls came before it.
 */
export declare function keyByUpdate(): (context: UpdateContext, next: () => Promise<void>) => Promise<void>;
/** Whether this code runs for an update whose calls get keys. */
export declare function isInUpdate(): boolean;
/** The key for a call to the Bot API, if it is made for an update and is not a read. */
export declare function nextKey(url: string, body: unknown): string | undefined;
