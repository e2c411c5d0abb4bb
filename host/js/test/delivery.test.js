// A body that the caller has, while its call goes on.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { failureOf, post, realFetch, runModule, serve, until } from "./support/local.js";
import { prompt, provider, SDKS } from "./support/models.js";

const { content, ending, whole } = SDKS.OpenAI;
const LARGE = Array(3000).fill(content("é".repeat(500)));

async function setUp(t, reply, options) {
  const { url, seen } = await provider(t, () => reply);
  const fetch = realFetch({ provider: "openai", ...options });
  const route = `${url}/v1/chat/completions`;
  const call = (init) => fetch(route, post(prompt("m", { stream: true }), init));
  return { fetch, call, seen, route };
}

it("a stream that nobody reads ends, and frees its place", async (t) => {
  const reply = { events: [content("a"), ending] };
  const { fetch, call } = await setUp(t, reply, { retry: { maxInFlight: 1 } });
  const responses = await Promise.all([call(), call(), call()]);
  await until(() => fetch.census().calls === 0);
  for (const response of responses) assert.equal(await response.text(), reply.events.join(""));
});

it("a large one is read only so far ahead, and a slow reader is not a stall", async (t) => {
  const events = [...LARGE, ending];
  const { fetch, call } = await setUp(t, { events }, { retry: { idleTimeoutMs: 1000 } });
  const response = await call();
  await sleep(2000);
  assert.equal(fetch.census().calls, 1);
  assert.equal(await response.text(), events.join(""));
  assert.equal(fetch.census().calls, 0);
});

it("a large one that is dropped is cancelled once it is collected", async (t) => {
  const { route, seen } = await setUp(t, { events: LARGE, stalls: true });
  const source = `
    import { setTimeout as sleep } from "node:timers/promises";
    import { createFetch } from "reprise-retry";
    const onEvent = ({ outcome, reason }) => outcome && console.log(reason);
    const fetch = createFetch({ provider: "openai", onEvent });
    await fetch("${route}", ${JSON.stringify(post(prompt("m", { stream: true })))}).then(() => {});
    while (fetch.census().calls > 0) await sleep(20).then(() => gc());`;
  assert.equal(await runModule(source, { flags: ["--expose-gc"] }), "cancelled");
  await until(() => seen[0].isCancelled);
});

describe("the connection is closed, and the place freed,", () => {
  const reply = { events: [content("a")], stalls: true };

  it("when the body is cancelled", async (t) => {
    const { fetch, call, seen } = await setUp(t, reply);
    await (await call()).body.cancel();
    assert.equal(fetch.census().calls, 0);
    await until(() => seen[0].isCancelled);
  });

  it("when the signal is aborted", async (t) => {
    const [{ fetch, call, seen }, controller] = [await setUp(t, reply), new AbortController()];
    const reading = failureOf((await call({ signal: controller.signal })).text());
    controller.abort();
    assert.equal(await reading, controller.signal.reason);
    assert.deepEqual([controller.signal.reason.outcome, fetch.census().calls], ["exhausted", 0]);
    await until(() => seen[0].isCancelled);
  });
});

it("a late reader gets all that came before a failure, and then the error", async (t) => {
  const { fetch, call } = await setUp(t, { events: [content("a"), content("b")] });
  const response = await call();
  await until(() => fetch.census().calls === 0);
  let text = "";
  const reading = async () => {
    for await (const chunk of response.body) text += Buffer.from(chunk);
  };
  assert.equal((await failureOf(reading())).reason, "truncated");
  assert.equal(text, content("a") + content("b"));
});

it("a stream can be cloned, and read into the caller's own buffer", async (t) => {
  const events = [content("a"), ending];
  const { call } = await setUp(t, { events, delayMs: 1 });
  const response = await call();
  assert.equal(await response.clone().text(), events.join(""));
  const reader = response.body.getReader({ mode: "byob" });
  let text = "";
  for (let read = {}; !read.done; text += Buffer.from(read.value)) {
    read = await reader.read(new Uint8Array(7));
  }
  assert.equal(text, events.join(""));
});

for (const size of [10, 3_000_000, 40_000_000]) {
  it(`a compressed completion of ${size} characters arrives whole`, async (t) => {
    const json = JSON.stringify(whole("é".repeat(size)));
    const headers = { "content-type": "application/json", "content-encoding": "gzip" };
    const url = await serve(t, (_, response) =>
      response.writeHead(200, headers).end(gzipSync(json)),
    );
    const response = await realFetch()(`${url}/v1/chat/completions`, post(prompt("m")));
    assert.ok((await response.text()) === json);
    assert.equal(response.url, `${url}/v1/chat/completions`);
  });
}
