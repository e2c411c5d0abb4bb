// The fake providers, and playing their runs through a `fetch`.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { CallError, createFetch } from "reprise-retry";

/** The root of the project. */
export const ROOT = fileURLToPath(new URL("../../../..", import.meta.url));
/** A bot token whose secret the fakes look for in output. */
export const TOKEN = "123:FAKESECRET";

// It exits when this process does, and its standard input closes.
const server = spawn(resolve(ROOT, process.env.REPRISE_FAKES ?? ".tools/bin/reprise-fakes"), {
  stdio: ["pipe", "pipe", "inherit"],
});
const [controlUrl] = await once(createInterface(server.stdout), "line");
for (const handle of [server, server.stdin, server.stdout]) handle.unref();

/** Calls the control API. */
export async function control(method, path, body) {
  const response = await fetch(controlUrl + path, { method, body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(`${method} ${path}: ${answer.error}`);
  return answer;
}

/** Starts a server, and gives its run with a way to read its ledger and to have it scored. */
export async function start(path, body) {
  const run = await control("POST", path, body);
  return {
    ...run,
    ledger: () => control("GET", `/runs/${run.id}`),
    requests: async () => (await control("GET", `/runs/${run.id}`)).requests,
    check: (outcomes) => control("POST", `/runs/${run.id}/check`, outcomes),
  };
}

/** A server that gives these replies in turn. */
export const script = (...replies) => start("/script", { replies });

/** Fake Telegram, Discord, OpenAI and Anthropic. */
export const world = (spec = {}) => start("/world", spec);

/** A run's settings, and no others. */
export function optionsOf({ provider, config, env }) {
  return { provider: provider ?? undefined, config: config ?? undefined, env, isolated: true };
}

/** Makes one of a run's calls. The cases leave redirects to the caller, as the Rust host does. */
export function send(fetch, { url, method, headers, bodyBase64 }) {
  const body = bodyBase64 ? Buffer.from(bodyBase64, "base64") : undefined;
  return fetch(url, { method, headers, body, redirect: "manual" });
}

/** Starts each of a run's calls at its time, and gives what `makeCall` made of each. */
export async function schedule(run, makeCall, isReady = () => true) {
  const started = performance.now();
  const now = () => performance.now() - started;
  const results = [];
  let lastAtMs = 0;
  for (const [index, call] of [...run.calls.entries()].sort(([, a], [, b]) => a.atMs - b.atMs)) {
    while (call.atMs > now()) await sleep(Math.max(call.atMs - now(), 1));
    while (call.atMs > lastAtMs && !isReady()) await sleep(5);
    lastAtMs = call.atMs;
    const startedMs = now();
    results[index] = makeCall(call).then((result) => ({ ...result, startedMs, endedMs: now() }));
  }
  return Promise.all(results);
}

/** Plays a run through reprise, and has it scored. */
export async function play(run, { isListening = true, client } = {}) {
  const log = [];
  const onEvent = isListening ? (event) => log.push(event) : undefined;
  const fetch = createFetch({ ...optionsOf(run), onEvent });
  // Where a case's replies take no time, a later call counts on their having come, on any machine.
  const isInstant = (reply) => !reply.delayMs && !reply.chunks && reply.fault !== "stall";
  const hasSettled = () => fetch.census().calls === fetch.census().waiting;
  const isReady = run.replies.length > 0 && run.replies.every(isInstant) ? hasSettled : undefined;
  const results = await schedule(run, (call) => resultOf(send(fetch, call), log), isReady);
  const output = inspect(log, { depth: null, maxArrayLength: null });
  return { ...(await run.check({ results, output, client })), left: fetch.census().calls };
}

/** What a call came to in the end, once its body has been read. Errors are added to `log`. */
export async function resultOf(calling, log = [], limit = () => AbortSignal.timeout(15_000)) {
  const result = {};
  try {
    const response = await calling;
    const headers = Object.fromEntries(response.headers);
    const waitMs = headers["reprise-wait-ms"];
    Object.assign(result, {
      outcome: headers["reprise-outcome"] ?? "ok",
      reason: headers["reprise-reason"],
      attempts: Number(headers["reprise-attempts"] ?? 1),
      waitMs: waitMs && Number(waitMs),
      status: response.status,
      headers,
      body: "",
    });
    const keep = new WritableStream({
      write(text) {
        result.body += text;
      },
    });
    // A scripted body that the policy does not watch may stall for good.
    await response.body?.pipeThrough(new TextDecoderStream()).pipeTo(keep, { signal: limit() });
  } catch (error) {
    if (error instanceof CallError) {
      log.push(error);
      const { outcome, reason, attempts, waitMs } = error;
      Object.assign(result, { outcome, reason, attempts, waitMs });
    }
  }
  return result;
}
