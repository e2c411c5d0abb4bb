// Makes mixed calls with faults, cancellations, keys, streams and failover. It fails on a duplicate,
// an outcome that the server contradicts, a stuck call, or growth in memory, sockets or timers.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { createFetch } from "reprise-retry";
import { printTable } from "./table.js";

const CALLS = Number(process.argv[2]);
const WORKERS = 128;
const STAGES = 10;
const STUCK_MS = 120_000;

const arrivals = new Uint8Array(new SharedArrayBuffer(CALLS));
const server = new Worker(new URL("soak-server.js", import.meta.url), { workerData: arrivals });
const origin = `http://127.0.0.1:${(await once(server, "message"))[0]}`;

const OUTCOMES = ["ok", "rejected", "exhausted", "deferred", "unknown"];
const outcomes = new Uint8Array(CALLS);

const folder = mkdtempSync(join(tmpdir(), "reprise-soak-"));
const targets = [{ name: "main" }, { name: "spare", baseUrl: `${origin}/spare`, key: "spare" }];
const config = { failover: [{ baseUrl: `${origin}/v1`, hedgeAfterMs: "auto", targets }] };

// Many credentials, since a throttled one is paced from then on.
const KINDS = [
  { provider: "telegram", path: (key) => `/bot${key}:token/sendMessage` },
  { provider: "discord", path: (key) => `/api/v10/channels/${key}/messages` },
  { provider: "http", path: (key) => `/orders/${key}` },
  { provider: "http", path: (key) => `/keyed/${key}`, store: join(folder, "reprise.db") },
  { provider: "openai", path: () => "/v1/chat/completions", isRepeatable: true },
  { provider: "openai", path: () => "/v1/chat/completions", isRepeatable: true, stream: true },
].map(({ provider, store, ...kind }) => ({
  ...kind,
  hasKeys: store !== undefined,
  fetch: createFetch({ provider, store, config, env: {}, retry: { minDelayMs: 2 } }),
}));

/** Makes a call. One with a key is made three times: twice at once, and once more afterwards. */
async function makeCall(call) {
  const key = 1 + Math.floor(Math.random() * 2000);
  if (!KINDS[call % KINDS.length].hasKeys) return send(call, key);
  const ends = [...(await Promise.all([send(call, key), send(call, key)])), await send(call, key)];
  return ["ok", "unknown"].find((outcome) => ends.includes(outcome)) ?? ends[0];
}

async function send(call, key) {
  const { fetch, path, hasKeys, stream } = KINDS[call % KINDS.length];
  const text = JSON.stringify({
    call,
    chat_id: 1,
    model: "m",
    content: "hello",
    messages: [],
    stream,
  });
  const headers = { authorization: `Bot ${key}`, "content-type": "application/json" };
  if (hasKeys) headers["reprise-key"] = String(call);
  const controller = Math.random() < 0.02 ? new AbortController() : undefined;
  if (controller) setTimeout(() => controller.abort(), Math.random() * 10);
  let body;
  try {
    const response = await fetch(origin + path(key), {
      method: "POST",
      headers,
      body: Math.random() < 0.05 ? Readable.from([text]) : text,
      signal: controller?.signal,
    });
    const outcome = response.headers.get("reprise-outcome") ?? "ok";
    // Some callers never read, and an abort may come when the call is over.
    if (Math.random() < 0.02) return stream ? "exhausted" : outcome;
    body = await response.text().catch((error) => {
      if (error.outcome) throw error;
    });
    if (outcome !== "ok" || !stream || body === undefined) return outcome;
  } catch (error) {
    assert.notEqual(error.reason, "policy-failed");
    return error.outcome;
  }
  assert.match(body, new RegExp(`^data: .*"${call}".*\\n\\ndata: \\[DONE\\]\\n\\n$`));
  return "ok";
}

let next = 0;
async function work(end) {
  while (next < end) {
    const call = next++;
    const stuck = setTimeout(() => assert.fail(`call ${call} is stuck`), STUCK_MS);
    const outcome = await makeCall(call);
    clearTimeout(stuck);
    assert.ok(OUTCOMES.includes(outcome), `call ${call} has no outcome`);
    outcomes[call] = OUTCOMES.indexOf(outcome);
  }
}

/** What is held at rest. Finalizers run between collections, and free more. */
async function takeStock() {
  for (let pass = 0; pass < 8; pass += 1) await sleep(150).then(() => globalThis.gc());
  const { heapUsed, external } = process.memoryUsage();
  const count = (kind) => process.getActiveResourcesInfo().filter((each) => each === kind).length;
  const { calls, scopes } = KINDS[0].fetch.census();
  return {
    calls: next,
    MiB: Math.round((heapUsed + external) / 2 ** 20),
    sockets: process.report.getReport().libuv.filter(({ type }) => type === "tcp").length,
    timers: count("Timeout"),
    "live calls": calls,
    scopes,
  };
}

process.report.excludeNetwork = true;
const stocks = [];
for (let stage = 1; stage <= STAGES; stage += 1) {
  await Promise.all(Array.from({ length: WORKERS }, () => work((CALLS * stage) / STAGES)));
  stocks.push(await takeStock());
  console.error(JSON.stringify(stocks.at(-1)));
}
await server.terminate();
rmSync(folder, { recursive: true });
printTable(Object.keys(stocks[0]), stocks.map(Object.values));
const tally = OUTCOMES.map((_, index) => outcomes.filter((each) => each === index).length);
printTable(OUTCOMES, [tally]);

for (const [call, count] of arrivals.entries()) {
  if (KINDS[call % KINDS.length].isRepeatable) continue;
  const outcome = OUTCOMES[outcomes[call]];
  const allowed = { ok: [1], unknown: [0, 1] }[outcome] ?? [0];
  assert.ok(allowed.includes(count), `call ${call} ended ${outcome}, and arrived ${count} times`);
}
for (const stock of stocks) {
  assert.deepEqual([stock.timers, stock["live calls"]], [0, 0], "something was left behind");
  assert.ok(stock.sockets <= WORKERS * 6, "sockets pile up");
}
assert.ok(stocks.at(-1).MiB <= stocks[2].MiB * 1.25, "memory grows");
