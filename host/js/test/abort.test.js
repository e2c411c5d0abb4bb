import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { createServer } from "node:http";
import { it } from "node:test";
import { script, TOKEN } from "./support/fakes.js";
import { failureOf, listen, post, realFetch, runModule } from "./support/local.js";

const LONG_WAIT = { status: 429, headers: { "retry-after": "50" } };

it("a signal that is already aborted sends nothing", async () => {
  const [run, signal] = [await script({ status: 200 }), AbortSignal.abort()];
  const error = await failureOf(realFetch()(run.url, post({}, { signal })));
  assert.equal(error, signal.reason);
  assert.deepEqual([error.outcome, await run.requests()], ["exhausted", []]);
});

it("an abort ends a wait, and leaves no listener, timer or call", async () => {
  const [run, controller] = [await script(LONG_WAIT), new AbortController()];
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
  const before = timers();
  const fetch = realFetch({ onEvent: () => setImmediate(() => controller.abort()) });
  const error = await failureOf(fetch(run.url, { signal: controller.signal }));
  assert.deepEqual([error.name, (await run.requests()).length], ["AbortError", 1]);
  assert.deepEqual(getEventListeners(controller.signal, "abort"), []);
  assert.deepEqual([timers(), fetch.census().calls], [before, 0]);
});

it("calls in line share one listener, and an abort frees their places", async () => {
  const run = await script({ status: 200, delayMs: 200, json: { ok: true } });
  const [fetch, controller] = [realFetch(), new AbortController()];
  const say = (text, signal) =>
    fetch(`${run.url}/bot${TOKEN}/sendMessage`, post({ chat_id: 1, text }, { signal }));
  const first = say("first");
  const dropped = Array.from({ length: 50 }, () => failureOf(say("dropped", controller.signal)));
  const last = say("last");
  assert.equal(getEventListeners(controller.signal, "abort").length, 1);
  controller.abort("enough");
  assert.deepEqual(await Promise.all(dropped), Array(50).fill("enough"));
  await Promise.all([first, last]);
  assert.deepEqual(
    (await run.requests()).map(({ fields }) => fields.text),
    ["first", "last"],
  );
});

it("an abort in flight is unknown, and closes the connection", async (t) => {
  const [server, controller] = [createServer(), new AbortController()];
  const request = new Request(await listen(t, server), post({}, { signal: controller.signal }));
  const failing = failureOf(realFetch()(request));
  const [, response] = await once(server, "request");
  controller.abort();
  assert.equal((await failing).outcome, "unknown");
  await once(response, "close");
});

it("an abort while the body is being read cancels the body", async () => {
  const [run, controller] = [await script({ status: 200 }), new AbortController()];
  let isCancelled = false;
  const cancel = () => {
    isCancelled = true;
  };
  const init = { method: "POST", body: new ReadableStream({ cancel }), signal: controller.signal };
  const failing = failureOf(realFetch()(run.url, init));
  controller.abort();
  assert.deepEqual([(await failing).name, isCancelled], ["AbortError", true]);
});

it("a signal still aborts the response's body", async () => {
  const { url } = await script({ status: 200, chunks: [{ body: "a" }], fault: "stall" });
  const controller = new AbortController();
  const response = await realFetch()(url, { signal: controller.signal });
  const reading = failureOf(response.text());
  controller.abort();
  assert.equal((await reading).name, "AbortError");
});

it("garbage collection loses neither a timeout signal nor a body", async () => {
  const stalled = await script({ status: 200, chunks: [{ body: "a" }], fault: "stall" });
  const retried = await script({ status: 429 }, { status: 200, body: "whole" });
  const source = `
    import { createFetch } from "reprise-retry";
    const fetch = createFetch();
    const kept = await fetch("${retried.url}");
    const response = await fetch("${stalled.url}", { signal: AbortSignal.timeout(2000) });
    const collecting = setInterval(gc, 100);
    console.log(await response.text().catch(() => "aborted"), await kept.text());
    clearInterval(collecting);`;
  assert.equal(await runModule(source, { flags: ["--expose-gc"] }), "aborted whole");
});

it("a wait keeps the process alive, and an idle client does not", async () => {
  const { url } = await script(
    { status: 503 },
    { status: 200 },
    {
      status: 429,
      headers: { "retry-after": "3600" },
    },
  );
  const source = `
    import { createFetch } from "reprise-retry";
    const fetch = createFetch();
    console.log((await fetch("${url}")).status, (await fetch("${url}")).status);`;
  assert.equal(await runModule(source), "200 429");
});

it("an attempt that times out is closed, even after garbage collection", async () => {
  const source = `
    import { createServer } from "node:http";
    import { createFetch } from "reprise-retry";
    const collecting = setInterval(gc, 100);
    const server = createServer((_, response) =>
      response.on("close", () => {
        console.log("closed");
        clearInterval(collecting);
        server.close().closeAllConnections();
      }),
    ).listen(0, "127.0.0.1", () => {
      const fetch = createFetch({ retry: { attempts: 1, attemptTimeoutMs: 2000 } });
      fetch("http://127.0.0.1:" + server.address().port).catch(() => {});
    });`;
  assert.equal(await runModule(source, { flags: ["--expose-gc"] }), "closed");
});
