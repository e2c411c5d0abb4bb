// The shared cases on a virtual clock, where times are exact and long waits cost nothing.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { inspect } from "node:util";
import { createFetch } from "reprise-retry";
import { VirtualClock } from "reprise-retry/testing";
import { control, optionsOf, resultOf, send, start } from "./support/fakes.js";
import { replay } from "./support/replay.js";

const EPOCH_MS = 1_800_000_000_000;

async function playVirtually(run, { epochMs = EPOCH_MS, seed = [7, 11] } = {}) {
  const [clock, events, errors] = [new VirtualClock(epochMs), [], []];
  const server = replay(run.replies, clock);
  const fetch = createFetch({
    ...optionsOf(run),
    clock,
    seed: (BigInt(seed[0]) << 64n) | BigInt(seed[1]),
    fetch: server,
    onEvent: (event) => events.push(event),
  });
  const results = await Promise.all(
    run.calls.map(async (call) => {
      if (call.atMs > 0) await new Promise((ring) => clock.alarm(call.atMs, ring, "wait"));
      const result = await resultOf(send(fetch, call), errors);
      return { ...result, startedMs: call.atMs, endedMs: clock.now() - epochMs };
    }),
  );
  const output = inspect([events, errors], { depth: null, maxArrayLength: null });
  return { events, results, output, requests: server.requests };
}

const comparable = ({ call, waitedMs, ...event }) =>
  Object.fromEntries(Object.entries(event).filter(([, value]) => value != null));

describe("every case passes, with the Rust host's events", { concurrency: 8 }, async () => {
  for (const [index, name] of (await control("GET", "/cases")).entries()) {
    it(name, async () => {
      const run = await start(`/cases/${index}`);
      // A case of several calls has none.
      const expected = (await control("GET", `/cases/${index}/events`)) ?? undefined;
      const { events, ...played } = await playVirtually(run, expected);
      assert.deepEqual((await run.check(played)).problems, []);
      if (expected) assert.deepEqual(events.map(comparable), expected.events.map(comparable));
    });
  }
});
