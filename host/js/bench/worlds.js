// Plays the simulator's families of server in virtual time, through reprise and its strongest peers.

import { readFileSync } from "node:fs";
import FakeTimers from "@sinonjs/fake-timers";
import { printTable } from "./table.js";
import { sleep, WorldServer } from "./world-server.js";

// Some libraries keep their own reference to setTimeout, so they are loaded after this.
const toFake = ["setTimeout", "clearTimeout", "Date", "performance"];
const clock = FakeTimers.install({ toFake, now: Date.now() });
// Node's timers take at least a millisecond, and a client that polls relies on that.
const setFakeTimeout = setTimeout;
globalThis.setTimeout = (run, ms = 0, ...rest) => setFakeTimeout(run, Math.max(1, ms), ...rest);
const { AdaptiveRetryStrategy } = await import("@smithy/util-retry");
const { default: OpenAI } = await import("openai");
const { createFetch } = await import("../dist/index.js");

const BASE = "http://127.0.0.1:9";
const ATTEMPTS = 3;
/** A run is cut off at this many times the ideal client's. */
const PATIENCE = 10;

const isOk = async (sending) => {
  const response = await sending;
  await response.arrayBuffer();
  return response.ok;
};

function inPool(size, send) {
  let free = size;
  const waiting = [];
  return async (request) => {
    if (free-- <= 0) await new Promise((resolve) => waiting.push(resolve));
    return send(request).finally(() => {
      free++;
      waiting.shift()?.();
    });
  };
}

function openAiSdk({ fetch }) {
  const sdk = new OpenAI({ apiKey: "key", baseURL: BASE, fetch, maxRetries: ATTEMPTS - 1 });
  return ({ path, headers }) => isOk(sdk.post(path, { headers }).asResponse());
}

function awsAdaptive({ fetch }) {
  const strategy = new AdaptiveRetryStrategy(async () => ATTEMPTS);
  const attempt = async (request, token) => {
    const response = await fetch(request.path, request).catch(() => Response.error());
    if (await isOk(response)) {
      strategy.recordSuccess(token);
      return true;
    }
    const errorType = response.status === 429 ? "THROTTLING" : "TRANSIENT";
    const next = await strategy.refreshRetryTokenForRetry(token, { errorType });
    await sleep(next.getRetryDelay());
    return attempt(request, next);
  };
  return async (request) => attempt(request, await strategy.acquireInitialRetryToken("bench"));
}

/** Each makes a function that sends a request, and says whether it succeeded. */
const CLIENTS = {
  reprise({ fetch }, api) {
    const send = createFetch({ fetch, provider: api.toLowerCase(), env: {}, isolated: true });
    return ({ path, ...init }) => isOk(send(BASE + path, init));
  },
  "OpenAI SDK": openAiSdk,
  "In a pool of 8": (server) => inPool(8, openAiSdk(server)),
  "In a pool of 32": (server) => inPool(32, openAiSdk(server)),
  // The AWS SDK has 50 sockets.
  "AWS adaptive": (server) => inPool(50, awsAdaptive(server)),
};

function requestFor({ api, streams }, job, index) {
  const headers = { authorization: "Bearer key", "content-type": "application/json" };
  headers["x-job"] = String(index);
  const post = (path, body) => ({ path, method: "POST", headers, body: JSON.stringify(body) });
  if (api === "Http") return { path: `/items/${job.resource}`, headers };
  if (api === "Telegram") return post("/bot1:key/sendMessage", { chat_id: index + 1, text: "Hi" });
  const messages = [{ role: "user", content: "word ".repeat(job.bytes / 5) }];
  const prompt = { model: "model", max_tokens: job.max_tokens, stream: streams, messages };
  return post(api === "Anthropic" ? "/v1/messages" : "/v1/chat/completions", prompt);
}

async function play({ world, ideal }, connect) {
  const server = new WorldServer(world);
  const send = connect(server, world.api);
  const times = [];
  let left = world.jobs.length;
  world.jobs.forEach(async (job, index) => {
    await sleep(job.due);
    const hasSucceeded = await send(requestFor(world, job, index)).catch(() => false);
    if (hasSucceeded) times.push(server.now - job.due);
    left--;
  });
  while (left > 0 && clock.countTimers() > 0 && server.now < PATIENCE * ideal.finish) {
    clock.next();
    await new Promise(setImmediate);
  }
  clock.reset();
  const time = world.jobs.at(-1).due > 0 ? mean(times) : Math.max(...times);
  const waste = (server.failed - ideal.failed) / world.jobs.length;
  return { done: times.length / ideal.succeeded, time: time / ideal.time, waste };
}

const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;

const [file, ...wanted] = process.argv.slice(2);
const families = JSON.parse(readFileSync(file, "utf8"));
const met = Object.keys(CLIENTS).map(() => 0);
const rows = [];
for (const [name, draws] of families) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  const row = [`\`${name}\``];
  for (const [column, connect] of Object.values(CLIENTS).entries()) {
    const runs = [];
    for (const draw of draws) runs.push(await play(draw, connect));
    const [done, time, waste] = ["done", "time", "waste"].map((key) =>
      mean(runs.map((run) => run[key])),
    );
    const { bounds } = draws[0].world;
    const isDone = done >= bounds.done;
    const isMet = isDone && time <= bounds.time && waste <= bounds.waste;
    const cell = `${time.toFixed(2)}×, ${Math.max(0, waste).toFixed(2)}`;
    row.push(isMet ? `**${cell}**` : isDone ? cell : `${Math.floor(done * 1e3) / 10}% done`);
    met[column] += Number(isMet);
  }
  rows.push(row);
}
rows.push(["Within bounds", ...met.map((count) => `${count} of ${rows.length}`)]);
printTable(["Family", ...Object.keys(CLIENTS)], rows);
