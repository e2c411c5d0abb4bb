/**
 * Keeping Deno's and Bun's `fetch` from sending a request twice.
 *
 * When a pooled connection closes before any response, Deno sends the request again by itself, and
 * so does Bun unless it is a POST or a PATCH. The server may have acted on the first.
 */
/** Changes `init` so that the runtime will not resend it, unless a resend `isHarmless`. */
export declare function forbidResends(init: RequestInit, isHarmless: () => boolean): void;
