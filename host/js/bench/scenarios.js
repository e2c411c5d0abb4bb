// Plays the scenarios through reprise, and the headline ones through each provider's best peer.

import { REST } from "@discordjs/rest";
import { autoRetry } from "@grammyjs/auto-retry";
import { Api } from "grammy";
import OpenAI from "openai";
import { control, play, schedule, start, TOKEN } from "../test/support/fakes.js";
import { printTable } from "./table.js";

/** Scenarios mostly sleep, but all share this process, so bursts must not start together. */
const STAGGER_MS = 2500;
/** A peer that retries without limit has failed by now. */
const PATIENCE_MS = 60_000;

const bodyOf = (call) => JSON.parse(Buffer.from(call.bodyBase64, "base64"));

/** For each provider, a peer at its default settings. */
const PEERS = {
  telegram: {
    client: "grammY with auto-retry",
    connect(url) {
      const api = new Api(TOKEN, { apiRoot: url });
      api.config.use(autoRetry());
      return (call, signal) => api.raw.sendMessage(bodyOf(call), signal);
    },
  },
  discord: {
    client: "@discordjs/rest",
    connect(url) {
      const rest = new REST({ api: `${url}/api` }).setToken(TOKEN);
      return (call, signal) =>
        rest.post(`/channels/${call.chat}/messages`, { body: bodyOf(call), signal });
    },
  },
  openai: {
    client: "OpenAI SDK (JS)",
    connect(url) {
      const sdk = new OpenAI({ apiKey: TOKEN, baseURL: `${url}/v1` });
      return (call, signal) => sdk.chat.completions.create(bodyOf(call), { signal });
    },
  },
};

async function playPeer(run, { client, connect }) {
  const send = connect(run.url);
  const results = await schedule(run, (call) =>
    send(call, AbortSignal.timeout(PATIENCE_MS)).then(
      () => ({ outcome: "ok" }),
      () => ({ outcome: "failed" }),
    ),
  );
  return run.check({ results, client });
}

let turns = 0;
async function inTurn(name, contender) {
  await new Promise((resolve) => setTimeout(resolve, STAGGER_MS * turns++));
  return contender(await start(`/scenarios/${name}`));
}

async function row({ name, provider, headline }) {
  const peer = headline ? PEERS[provider] : undefined;
  const [ours, theirs] = await Promise.all([
    inTurn(name, (run) => play(run, { client: "reprise (JS)", isListening: false })),
    peer && inTurn(name, (run) => playPeer(run, peer)),
  ]);
  if (ours.problems.length > 0) process.exitCode = 1;
  const faults = [...ours.problems, ...ours.misses].join("; ");
  return [
    name,
    ours.score.summary,
    faults || "met",
    peer?.client ?? "",
    theirs?.score.summary ?? "",
  ];
}

const rows = await Promise.all((await control("GET", "/scenarios")).map(row));
printTable(["Scenario", "reprise (JS)", "Targets", "Peer", "Peer's result"], rows);
