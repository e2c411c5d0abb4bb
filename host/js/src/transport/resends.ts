/**
 * Keeping Deno's and Bun's `fetch` from sending a request twice.
 *
 * When a pooled connection closes before any response, Deno sends the request again by itself, and
 * so does Bun unless it is a POST or a PATCH. The server may have acted on the first.
 */

import { runtime } from "../platform.js";

interface DenoApi {
  createHttpClient(options: { poolMaxIdlePerHost: number }): unknown;
}

/** A client of Deno's that keeps no connection. */
let unpooled: unknown;

/** Changes `init` so that the runtime will not resend it, unless a resend `isHarmless`. */
export function forbidResends(init: RequestInit, isHarmless: () => boolean): void {
  if (runtime === "bun") {
    const isResent = !/^(POST|PATCH)$/i.test(init.method ?? "GET");
    if (isResent && !isHarmless()) init.keepalive = false;
  } else if (runtime === "deno") {
    const { body } = init;
    if (typeof body === "string" || ArrayBuffer.isView(body)) {
      // Deno streams a `Blob`, with its length, and so has no copy to send again.
      init.body = new Blob([body]);
    }
    const isEmpty = !init.body || (init.body instanceof Blob && init.body.size === 0);
    if (isEmpty && !("client" in init) && !isHarmless()) {
      const deno: DenoApi = Reflect.get(globalThis, "Deno");
      unpooled ??= deno.createHttpClient({ poolMaxIdlePerHost: 0 });
      Object.assign(init, { client: unpooled });
    }
  }
}
