// Times first-try successes on loopback, and start-up, beside bare fetch and its peers.

import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { REST } from "@discordjs/rest";
import ky from "ky";
import { createFetch } from "reprise-retry";
import { ROOT, start, TOKEN } from "../test/support/fakes.js";
import { printTable } from "./table.js";

/** Contenders take turns in short rounds, so that a busy spell of the machine hits them all. */
const ROUNDS = 21;

const { url: sink } = await start("/sink");
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

const ROUTES = {
  telegram: `/bot${TOKEN}/sendMessage`,
  discord: "/api/v10/channels/100000000000000001/messages",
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

/** Each load has a name, a provider, a request, and the number of calls in a round. */
const LOADS = [
  ["Small JSON", "telegram", json({ ...message, text: "hello" }), 500],
  ["Small JSON", "discord", json({ content: "hello" }), 500],
  ["Small JSON", "openai", prompt("hello"), 500],
  ["1 MB prompt", "openai", prompt("word ".repeat(200_000)), 20],
  ["20 MB upload", "telegram", upload(message), 2],
  ["20 MB upload", "discord", upload({ payload_json: '{"content":"hello"}' }), 2],
  ["Stream, first content", "openai", prompt("hello", { stream: true }), 10, "first"],
  ["Stream, 2,000 events", "openai", prompt("hello", { stream: true }), 10, "all"],
];

function contenders(provider) {
  const options = { api: `${sink}/api`, globalRequestsPerSecond: Number.POSITIVE_INFINITY };
  const rest = new REST(options).setToken(TOKEN);
  const viaRest = (url, { body, headers }) => {
    const fullRoute = url.slice(`${options.api}/v10`.length);
    return rest.queueRequest({ fullRoute, method: "POST", body, headers, passThroughBody: true });
  };
  return {
    "bare fetch": fetch,
    reprise: createFetch({ provider, env: {}, isolated: true }),
    ky,
    "@discordjs/rest": provider === "discord" ? viaRest : undefined,
  };
}

/** The microseconds of one call: to the end of its response, or to the first chunk. */
async function time(send, url, init, stream) {
  const started = performance.now();
  const response = await send(url, init);
  if (!response.ok) throw new Error(`the sink answered ${response.status}`);
  let first;
  if (stream) for await (const _ of response.body) first ??= performance.now();
  else await response.arrayBuffer();
  return ((stream === "first" ? first : performance.now()) - started) * 1000;
}

async function measure([name, provider, init, calls, stream]) {
  const url = sink + ROUTES[provider] + (stream ? "?stream=2000" : "");
  const field = Object.values(contenders(provider)).map((send) => ({ send, means: [] }));
  for (let round = 0; round < ROUNDS; round += 1) {
    for (const { send, means } of round % 2 ? field.toReversed() : field) {
      if (!send) continue;
      let total = 0;
      for (let call = 0; call < calls; call += 1) total += await time(send, url, init, stream);
      means.push(total / calls);
    }
  }
  const [bare, ours, ...peers] = field.map(({ means }) => median(means));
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
for (const load of LOADS) rows.push(await measure(load));
const columns = ["Bare fetch", "reprise", "Added", "Throughput", "ky", "@discordjs/rest"];
printTable(["Call", "Provider", ...columns], rows);

const get = (client) => `await (await ${client}("${sink}")).text()`;
const STARTS = {
  "bare fetch": get("fetch"),
  reprise: get('(await import("reprise-retry")).createFetch({ env: {} })'),
  ky: get('(await import("ky")).default'),
  "@discordjs/rest": `await new (await import("@discordjs/rest")).REST({ api: "${sink}" }).get("/", { auth: false })`,
};
const rounds = Array.from({ length: ROUNDS }, () => Object.values(STARTS).map(startUp));
const starts = Object.keys(STARTS).map((_, index) => median(rounds.map((round) => round[index])));
printTable(
  ["Client", "Import and first call", "Added"],
  Object.keys(STARTS).map((name, index) => {
    return [name, ...[starts[index], starts[index] - starts[0]].map((ms) => `${ms.toFixed(1)} ms`)];
  }),
);
