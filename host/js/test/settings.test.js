// Ceilings, profiles, accounts and the options for one call.

import assert from "node:assert/strict";
import { it } from "node:test";
import { createFetch } from "reprise-retry";
import { VirtualClock } from "reprise-retry/testing";
import { script, TOKEN } from "./support/fakes.js";
import { failureOf, post, quickFetch } from "./support/local.js";
import { prompt, SDKS, streaming } from "./support/models.js";
import { replay } from "./support/replay.js";

/** When each of `count` calls to a model, all made at once, reached the server. */
async function arrivals(count, retry, reply, request = prompt("m")) {
  const clock = new VirtualClock(0);
  const server = replay([reply], clock);
  const fetch = createFetch({ env: {}, clock, retry, fetch: server });
  const call = () => fetch("https://api.openai.com/v1/chat/completions", post(request));
  await Promise.all(Array.from({ length: count }, async () => (await call()).text()));
  return server.requests.map(({ atMs }) => atMs);
}

/** The most of `times` that fall in any span of `ms`. */
const busiest = (times, ms) =>
  Math.max(...times.map((from) => times.filter((at) => at >= from && at < from + ms).length));

const { whole, content, ending } = SDKS.OpenAI;
const COMPLETION = { status: 200, body: JSON.stringify(whole("a")), delayMs: 100 };

it("maxInFlight counts a stream until its body ends", async () => {
  const chunks = [{ body: content("a") }, { afterMs: 1000, body: ending }];
  const times = await arrivals(
    30,
    { maxInFlight: 3 },
    { ...streaming([]), chunks },
    prompt("m", { stream: true }),
  );
  assert.deepEqual([times.length, busiest(times, 1000)], [30, 3]);
  assert.ok(times.at(-1) < 10_000);
});

it("requestsPerMinute is spread evenly", async () => {
  const times = await arrivals(150, { requestsPerMinute: 60 }, COMPLETION);
  assert.deepEqual([times.length, busiest(times, 60_000)], [150, 60]);
  assert.ok(busiest(times, 5000) <= 6 && times.at(-1) < 160_000);
});

it("tokensPerMinute holds", async () => {
  const request = prompt("m", { messages: [{ role: "user", content: "word ".repeat(1000) }] });
  const times = await arrivals(40, { tokensPerMinute: 12_000 }, COMPLETION, request);
  // Each prompt has at least a thousand tokens.
  assert.ok(times.length === 40 && busiest(times, 60_000) <= 12 && times.at(-1) < 360_000);
});

it("a user's profile is chosen by its name or its host", async () => {
  const billing = {
    hosts: ["billing.example"],
    routes: [{ match: "POST /v1/search", effect: "none" }],
    errors: [{ status: 200, body: { "/errors/0/code": "SLOW_DOWN" }, is: "throttled" }],
  };
  const headers = { "content-type": "application/json" };
  const slow = { status: 200, headers, body: '{"errors":[{"code":"SLOW_DOWN"}]}' };
  for (const [provider, host] of [
    [undefined, "billing.example"],
    ["billing", "localhost"],
  ]) {
    const [clock, config] = [new VirtualClock(0), { profiles: { billing } }];
    const server = replay([{ fault: "reset" }, slow, { status: 200, headers, body: "[]" }], clock);
    const fetch = createFetch({ env: {}, clock, config, provider, fetch: server });
    const response = await fetch(`https://${host}/v1/search`, post({}));
    assert.deepEqual([await response.json(), server.requests.length], [[], 3]);
  }
});

it("the account option picks an account's retry block", async () => {
  const config = { channels: { telegram: { accounts: { alerts: { retry: { attempts: 2 } } } } } };
  const attemptsOf = async (account) => {
    const run = await script({ status: 429, json: { ok: false, parameters: { retry_after: 1 } } });
    await quickFetch({ config, account })(`${run.url}/bot${TOKEN}/getMe`);
    return (await run.requests()).length;
  };
  assert.deepEqual([await attemptsOf("alerts"), await attemptsOf()], [2, 3]);
});

it("a key with a line break is refused, and not cut short", async () => {
  const run = await script({ status: 200 });
  const error = await failureOf(quickFetch()(run.url, { headers: { "reprise-key": "order\n1" } }));
  assert.deepEqual([error.outcome, await run.requests()], ["rejected", []]);
});
