// A server on a virtual clock.

/** How long after its last chunk a scripted body fails. */
const FLUSH_MS = 5;

/** A `fetch` that plays `replies` in turn, and keeps what it saw as `requests`. */
export function replay(replies, clock) {
  const [requests, started] = [[], clock.now()];
  let turn = 0;
  async function fetch(url, { signal, method = "GET", headers: sent, body: content }) {
    const pause = (ms) => ms > 0 && clock.sleep(ms, signal);
    const strike = async (fault) => {
      if (fault === "stall") await pause(Number.POSITIVE_INFINITY);
      const code = fault === "refuse" ? "ECONNREFUSED" : "ECONNRESET";
      throw Object.assign(new Error(), { code });
    };
    const { status, headers, body, chunks, fault, delayMs } = replies[turn++] ?? replies.at(-1);
    if (fault !== "refuse") {
      const bodyBase64 = Buffer.from(content ?? "").toString("base64");
      requests.push({ atMs: clock.now() - started, method, url, headers: sent, bodyBase64 });
    }
    await pause(delayMs);
    if (!status) await strike(fault);

    const [left, cancelled] = [[...(chunks ?? [])], new AbortController()];
    const either = AbortSignal.any([signal, cancelled.signal]);
    const source = {
      async pull(controller) {
        const { afterMs = fault && FLUSH_MS, body } = left.shift() ?? {};
        if (afterMs > 0) await clock.sleep(afterMs, either);
        if (body !== undefined) return controller.enqueue(Buffer.from(body));
        if (fault === "stall") await clock.sleep(Number.POSITIVE_INFINITY, either);
        return fault ? strike(fault) : controller.close();
      },
      cancel: () => cancelled.abort(),
    };
    const stream = chunks && new ReadableStream(source, { highWaterMark: 0 });
    return new Response(stream ?? (body ? Buffer.from(body) : null), { status, headers });
  }
  return Object.assign(fetch, { requests });
}
