import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { createFetch } from "reprise-retry";
import { VirtualClock } from "reprise-retry/testing";
import { control, optionsOf, send, start } from "./support/fakes.js";

/** How long after its last chunk a scripted body fails. */
const FLUSH_MS = 5;

/** A `fetch` that plays a case's replies on a virtual clock. */
function replay(replies, clock) {
  let turn = 0;
  return async (_url, { signal }) => {
    const pause = (ms) => ms > 0 && clock.sleep(ms, signal);
    const strike = async (fault) => {
      if (fault === "stall") await pause(Number.POSITIVE_INFINITY);
      throw Object.assign(new Error(), {
        code: fault === "refuse" ? "ECONNREFUSED" : "ECONNRESET",
      });
    };
    const { status, headers, body, chunks, fault, delayMs } = replies[turn++] ?? replies.at(-1);
    async function* stream() {
      for (const chunk of chunks) {
        await pause(chunk.afterMs);
        yield Buffer.from(chunk.body);
      }
      if (fault) await pause(FLUSH_MS).then(() => strike(fault));
    }
    await pause(delayMs);
    if (!status) await strike(fault);
    return new Response(chunks ? stream() : body ? Buffer.from(body) : null, { status, headers });
  };
}

const present = (event) => Object.fromEntries(Object.entries(event).filter(([, v]) => v != null));

const cases = [];
for (const [index, name] of (await control("GET", "/cases")).entries()) {
  const expected = await control("GET", `/cases/${index}/events`);
  if (expected) cases.push({ index, name, ...expected });
}

describe("the same seed and clock give the Rust host's events", () => {
  for (const { index, name, seed, epochMs, events } of cases) {
    it(name, async () => {
      const run = await start(`/cases/${index}`);
      const [clock, emitted, over] = [new VirtualClock(epochMs), [], new AbortController()];
      const fetch = createFetch({
        ...optionsOf(run),
        clock,
        seed: (BigInt(seed[0]) << 64n) | BigInt(seed[1]),
        fetch: replay(run.replies, clock),
        onEvent: (event) => emitted.push(event),
      });
      // Following a redirect would take a reply that the Rust host never asks for.
      const init = { redirect: "manual", signal: over.signal };
      await Promise.allSettled([send((url, own) => fetch(url, { ...own, ...init }), run.calls[0])]);
      over.abort();
      assert.deepEqual(emitted.map(present), events.map(present));
    });
  }
});
