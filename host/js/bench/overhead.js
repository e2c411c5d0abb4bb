// Times first-try successes on loopback, and start-up, beside bare fetch and its peers.

import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { REST } from "@discordjs/rest";
import ky from "ky";
import { createFetch } from "reprise-retry";
import { ROOT, start, TOKEN } from "../test/support/fakes.js";
import { printTable } from "./table.js";

const SECONDS_EACH = 6;
const STARTS_EACH = 21;

const { url: sink } = await start("/sink");
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

const ROUTES = {
  telegram: `/bot${TOKEN}/sendMessage`,
  discord: "/api/v10/channels/100000000000000001/messages",
  slack: "/api/chat.postMessage",
  openai: "/v1/chat/completions",
};
const authorization = `Bot ${TOKEN}`;
const headers = { authorization, "content-type": "application/json" };
const json = (value) => ({ method: "POST", headers, body: JSON.stringify(value) });
const prompt = (content, more) =>
  json({ model: "m", messages: [{ role: "user", content }], ...more });
// Telegram's other sends are paced at 30 a second.
const message = { chat_id: 1, allow_paid_broadcast: true };

function upload(fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, String(value));
  body.append("document", new Blob([randomBytes(20e6)]), "large.bin");
  return { method: "POST", headers: { authorization }, body };
}

/** Each load has a name, a provider, a request and, for a stream, how far it is timed. */
const LOADS = [
  ["Small JSON", "telegram", json({ ...message, text: "hello" })],
  ["Small JSON", "discord", json({ content: "hello" })],
  ["Small JSON", "slack", json({ channel: "C1", text: "hello" })],
  ["Small JSON", "openai", prompt("hello")],
  ["Small JSON, with a signal", "openai", { ...prompt("hello"), hasSignal: true }],
  ["1 MB prompt", "openai", prompt("word ".repeat(200_000))],
  ["20 MB upload", "telegram", upload(message)],
  ["20 MB upload", "discord", upload({ payload_json: '{"content":"hello"}' })],
  ["Stream, first content", "openai", prompt("hello", { stream: true }), "first"],
  ["Stream, 2,000 events", "openai", prompt("hello", { stream: true }), "all"],
];

function contenders(provider, inner) {
  const options = { api: `${sink}/api`, globalRequestsPerSecond: Number.POSITIVE_INFINITY };
  const rest = new REST(options).setToken(TOKEN);
  const viaRest = (url, { body, headers }) => {
    const fullRoute = url.slice(`${options.api}/v10`.length);
    return rest.queueRequest({ fullRoute, method: "POST", body, headers, passThroughBody: true });
  };
  return {
    "bare fetch": inner,
    reprise: createFetch({ provider, env: {}, isolated: true, fetch: inner }),
    ky: ky.create({ fetch: inner }),
    "@discordjs/rest": provider === "discord" && inner === fetch ? viaRest : undefined,
  };
}

/** The microseconds of one call: to the end of its response, or to the first chunk. */
async function time(send, url, init, stream) {
  const started = performance.now();
  // An SDK makes a signal for each call.
  const response = await send(
    url,
    init.hasSignal ? { ...init, signal: new AbortController().signal } : init,
  );
  if (!response.ok) throw new Error(`the sink answered ${response.status}`);
  let first;
  if (stream) for await (const _ of response.body) first ??= performance.now();
  else await response.arrayBuffer();
  return ((stream === "first" ? first : performance.now()) - started) * 1000;
}

/** Contenders take turns at random, so that a busy spell of the machine hits them all. */
async function measure([name, provider, init, stream], inner) {
  const url = sink + ROUTES[provider] + (stream ? "?stream=2000" : "");
  const field = Object.values(contenders(provider, inner)).map((send) => ({ send, times: [] }));
  const entered = field.filter(({ send }) => send);
  for (const until = Date.now() + SECONDS_EACH * 1000; Date.now() < until; ) {
    const { send, times } = entered[Math.floor(Math.random() * entered.length)];
    times.push(await time(send, url, init, stream));
  }
  // The first half is left out: V8 is still compiling.
  const [bare, ours, ...peers] = field.map(({ times }) => median(times.slice(times.length >> 1)));
  const micros = (value) => (value === undefined ? "" : `${value.toFixed(0)} µs`);
  const cost = [micros(ours - bare), `${(bare / ours).toFixed(2)}×`];
  return [name, provider, micros(bare), micros(ours), ...cost, ...peers.map(micros)];
}

/** The milliseconds that a new process spends on `source`. */
function startUp(source) {
  const timed = `const t = performance.now(); ${source}; console.log(performance.now() - t);`;
  const args = ["--input-type=module", "--eval", timed];
  return Number(execFileSync(process.execPath, args, { cwd: ROOT, encoding: "utf8" }));
}

const rows = [];
for (const load of LOADS) rows.push(await measure(load, fetch));
const reply = { headers: { "content-type": "application/json" } };
const answer = async () => new Response('{"ok":true}', reply);
for (const [name, ...rest] of LOADS.slice(0, 4)) {
  rows.push(await measure([`${name}, answered from memory`, ...rest], answer));
}
const columns = ["Bare fetch", "reprise", "Added", "Throughput", "ky", "@discordjs/rest"];
printTable(["Call", "Provider", ...columns], rows);

/** The microseconds that each call adds to the time of a job, with 100 in flight. */
async function timeJob(send, keyPrefix) {
  const CALLS = 4000;
  let next = 0;
  async function work() {
    for (let call = next++; call < CALLS; call = next++) {
      const init = json({});
      if (keyPrefix) init.headers = { ...headers, "reprise-key": `${keyPrefix}-${call}` };
      await (await send(`${sink}/orders/${call}`, init)).arrayBuffer();
    }
  }
  const started = performance.now();
  await Promise.all(Array.from({ length: 100 }, work));
  return ((performance.now() - started) * 1000) / CALLS;
}

// The system's folder for temporary files may be in memory, where a flush costs nothing.
const folder = mkdtempSync(join(ROOT, "node_modules/.store-"));
const client = (options) => createFetch({ env: {}, isolated: true, ...options });
const [plain, durable] = [client(), client({ store: join(folder, "reprise.db") })];
const listening = client({ onEvent: () => {} });
const JOBS = {
  "bare fetch": () => timeJob(fetch),
  "no key": () => timeJob(plain),
  "no key, with onEvent": () => timeJob(listening),
  "no key, with a store": () => timeJob(durable),
  "a key in memory": (round) => timeJob(plain, `round${round}`),
  "a key in the store": (round) => timeJob(durable, `round${round}`),
};
const jobs = Object.entries(JOBS).map(([name, run]) => ({ name, run, times: [] }));
for (let round = 0; round < 5; round += 1) {
  for (const { run, times } of jobs) times.push(await run(round));
}
rmSync(folder, { recursive: true });
printTable(
  ["100 calls in flight", "Each call"],
  jobs.map(({ name, times }) => [name, `${median(times).toFixed(0)} µs`]),
);

const get = (client) => `await (await ${client}("${sink}")).text()`;
const STARTS = {
  "bare fetch": get("fetch"),
  reprise: get('(await import("reprise-retry")).createFetch({ env: {} })'),
  ky: get('(await import("ky")).default'),
  "@discordjs/rest": `await new (await import("@discordjs/rest")).REST({ api: "${sink}" }).get("/", { auth: false })`,
};
const rounds = Array.from({ length: STARTS_EACH }, () => Object.values(STARTS).map(startUp));
const starts = Object.keys(STARTS).map((_, index) => median(rounds.map((round) => round[index])));
printTable(
  ["Client", "Import and first call", "Added"],
  Object.keys(STARTS).map((name, index) => {
    return [name, ...[starts[index], starts[index] - starts[0]].map((ms) => `${ms.toFixed(1)} ms`)];
  }),
);

/** The milliseconds for which 10,000 calls at once keep a new process's event loop from turning. */
function blockOf(client) {
  const source = `
    const send = ${client};
    await (await send("${sink}")).text();
    const t = performance.now();
    for (let n = 0; n < 10_000; n++) send("${sink}/orders/" + n, { method: "POST", body: "x" }).catch(() => {});
    let [last, longest, turns] = [t, 0, 0];
    while (turns++ < 3) {
      await new Promise(setImmediate);
      [last, longest] = [performance.now(), Math.max(longest, performance.now() - last)];
    }
    console.log(longest);
    process.exit();`;
  const args = ["--input-type=module", "--eval", source];
  return Number(execFileSync(process.execPath, args, { cwd: ROOT, encoding: "utf8" }));
}
const BURSTS = {
  "bare fetch": "fetch",
  reprise: '(await import("reprise-retry")).createFetch({ env: {} })',
};
printTable(
  ["10,000 calls at once", "Longest block of the event loop"],
  Object.entries(BURSTS).map(([name, client]) => [
    name,
    `${median([1, 2, 3].map(() => blockOf(client))).toFixed(0)} ms`,
  ]),
);
