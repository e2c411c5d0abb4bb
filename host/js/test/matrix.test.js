// Healthy and mildly faulty servers, through reprise and through bare `fetch`.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { post, realFetch, serve } from "./support/local.js";
import { prompt } from "./support/models.js";

const CALLS = 40;
const JSON_TYPE = { "content-type": "application/json" };
const BODY = JSON.stringify({ ok: true, choices: [{ message: { content: "é" } }] });

const ROUTES = {
  read: (n) => [`/items/${n}`],
  write: (n) => [`/orders/${n}`, post({})],
  telegram: (n) => ["/bot1:token/sendMessage", post({ chat_id: n + 1, text: "hi" })],
  model: () => ["/v1/chat/completions", post(prompt("m"))],
};

const answer = (response, headers, body = BODY) =>
  response.writeHead(200, { ...JSON_TYPE, ...headers }).end(body);
/** Does `fault` to the first request of every tenth call. */
const sometimes = (fault) => (response, isUnlucky) =>
  isUnlucky ? fault(response) : answer(response);

const SERVERS = {
  "answers at once": (response) => answer(response),
  "is slow": (response) => sleep(700).then(() => answer(response)),
  "closes each connection": (response) => answer(response, { connection: "close" }),
  "keeps connections for a second": (response) => answer(response, { "keep-alive": "timeout=1" }),
  compresses: (response) => answer(response, { "content-encoding": "gzip" }, gzipSync(BODY)),
  "sends a hundred headers": (response) =>
    answer(response, Object.fromEntries(Array.from({ length: 100 }, (_, n) => [`x-${n}`, "1"]))),
  "sends early hints": (response) =>
    response.writeEarlyHints({ link: "</a>; rel=preload" }, () => answer(response)),
  async "drips its body, cutting a character"(response) {
    const bytes = Buffer.from(BODY);
    const cut = bytes.indexOf("é") + 1;
    response.writeHead(200, JSON_TYPE).write(bytes.subarray(0, cut));
    response.end(await sleep(200, bytes.subarray(cut)));
  },
  "sometimes answers 429": sometimes((response) => response.writeHead(429).end()),
  "sometimes answers 500": sometimes((response) => response.writeHead(500).end()),
  "sometimes answers 503": sometimes((response) => response.writeHead(503).end()),
  "sometimes resets": sometimes((response) => response.socket.resetAndDestroy()),
};

/** Which calls got the whole reply. */
async function delivered(t, behave, route, client) {
  const seen = new Set();
  const url = await serve(t, async (request, response) => {
    await text(request);
    const n = Number(request.headers["x-call"]);
    behave(response, n % 10 === 5 && !seen.has(n));
    seen.add(n);
  });
  const call = async (_, n) => {
    const [path, init] = route(n);
    const response = await client(url + path, {
      ...init,
      headers: { ...init?.headers, "x-call": n },
    });
    return response.ok && (await response.text()) === BODY;
  };
  return Promise.all(Array.from({ length: CALLS }, (...args) => call(...args).catch(() => false)));
}

for (const [kind, route] of Object.entries(ROUTES)) {
  describe(`each ${kind} call that works bare works through reprise`, { concurrency: 6 }, () => {
    for (const [name, behave] of Object.entries(SERVERS)) {
      it(`at a server that ${name}`, async (t) => {
        const bare = await delivered(t, behave, route, fetch);
        const ours = await delivered(t, behave, route, realFetch());
        assert.ok(bare.filter(Boolean).length >= CALLS * 0.9);
        assert.deepEqual(
          [...bare.keys()].filter((n) => bare[n] && !ours[n]),
          [],
        );
      });
    }
  });
}
