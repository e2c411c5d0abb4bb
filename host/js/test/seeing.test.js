// The status, events, spans, and draining.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { inspect } from "node:util";
import { context, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { createFetch, drain, status } from "reprise-retry";
import { VirtualClock } from "reprise-retry/testing";
import { script, TOKEN } from "./support/fakes.js";
import { failureOf, post, quickFetch, realFetch, until } from "./support/local.js";
import { prompt, SDKS, streaming } from "./support/models.js";

const SENT = { status: 200, json: { ok: true } };
const flood = (seconds) => ({
  status: 429,
  json: { ok: false, parameters: { retry_after: seconds } },
});

function say(fetch, { url }, tag = "digest") {
  const init = post({ chat_id: 1, text: "private words" });
  init.headers["reprise-tag"] = tag;
  return fetch(`${url}/bot${TOKEN}/sendMessage?secret=query`, init);
}

it("the status says what binds a scope, and draining ends its waits", async () => {
  const [run, fetch] = [await script(flood(50)), createFetch({ env: {} })];
  const calls = ["first", "second", "third"].map((tag) => say(fetch, run, tag));
  await until(() => status().waiting === 3);
  const { scopes } = fetch.status();
  assert.deepEqual(
    [scopes[0].provider, scopes[0].waiting, scopes[0].oldestTag],
    ["telegram", 3, "first"],
  );
  assert.ok(scopes.some(({ boundBy, drainMs }) => boundBy === "cool-down" && drainMs > 30_000));
  assert.doesNotMatch(JSON.stringify(scopes), /FAKESECRET|private|query/);

  await drain(50);
  assert.equal(status().calls, 0);
  for (const { headers } of await Promise.all(calls))
    assert.equal(headers.get("reprise-outcome"), "deferred");
});

it("draining sees short waits and requests in flight through, and leaves the client usable", async () => {
  const run = await script(flood(1), SENT, { ...SENT, delayMs: 1500 }, flood(1), SENT);
  const [fetch, ended] = [realFetch(), []];
  const note = ({ status }) => ended.push(status);
  say(fetch, run).then(note);
  await fetch.drain();
  say(fetch, run).then(note);
  await until(async () => (await run.requests()).length === 3);
  await fetch.drain(0);
  assert.deepEqual(ended, [200, 200]);
  assert.equal((await say(fetch, run)).status, 200);
});

it("an outcome says which call it was, and how long it waited for what", async () => {
  const [clock, events] = [new VirtualClock(0), []];
  const fetch = quickFetch({ clock, onEvent: (event) => events.push(event) });
  await (await say(fetch, await script(flood(30), SENT))).text();
  const { tag, call, waitedMs } = events.at(-1);
  assert.deepEqual([tag, call, events[0].waitedMs], ["digest", events[0].call, undefined]);
  assert.ok(Math.abs(waitedMs.throttled - clock.now()) < clock.now() * 0.05, inspect(waitedMs));
});

describe("with OpenTelemetry", () => {
  function record(t, hasContext = true) {
    const exporter = new InMemorySpanExporter();
    const spanProcessors = [new SimpleSpanProcessor(exporter)];
    trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
    if (hasContext) context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    t.after(() => [trace.disable(), context.disable()]);
    return () => exporter.getFinishedSpans();
  }
  const idOf = (span) => span.spanContext().spanId;
  const parentOf = (span) => span.parentSpanContext?.spanId;

  it("a call is a span, with its attempts and waits under it", async (t) => {
    const [finished, run, active] = [record(t), await script(flood(30), SENT), []];
    const inner = (url, init) => active.push(trace.getActiveSpan()) && fetch(url, init);
    await trace.getTracer("app").startActiveSpan("job", async (job) => {
      await (await say(quickFetch({ fetch: inner }), run)).text();
      job.end();
    });
    const [first, wait, second, call, job] = finished();
    assert.deepEqual([first, wait, second, call].map(parentOf), [call, call, call, job].map(idOf));
    assert.deepEqual(active.map(idOf), [first, second].map(idOf));
    const summary = ({ name, kind, status, attributes }) => [
      ...[name, kind, status.code, attributes["http.response.status_code"]],
      attributes["http.request.resend_count"],
    ];
    assert.deepEqual([first, second].map(summary), [
      ["POST", SpanKind.CLIENT, SpanStatusCode.ERROR, 429, undefined],
      ["POST", SpanKind.CLIENT, SpanStatusCode.UNSET, 200, 1],
    ]);
    assert.equal(wait.attributes["reprise.reason"], "throttled");
    assert.deepEqual(
      [call.attributes["reprise.outcome"], call.attributes["reprise.tag"]],
      ["ok", "digest"],
    );
    const shown = inspect(finished().map(({ name, attributes }) => [name, attributes]));
    assert.doesNotMatch(shown, /FAKESECRET|private|query/);
  });

  it("a stream's span lasts until its body ends, with no context manager too", async (t) => {
    const finished = record(t, false);
    const run = await script(streaming([SDKS.OpenAI.content("a")], "stall"));
    const controller = new AbortController();
    const init = post(prompt("m", { stream: true }), { signal: controller.signal });
    const response = await realFetch()(`${run.url}/v1/chat/completions`, init);
    assert.deepEqual(finished(), []);
    controller.abort();
    await failureOf(response.text());
    const [attempt, call] = finished();
    assert.deepEqual([parentOf(attempt), call.attributes["error.type"]], [idOf(call), "cancelled"]);
  });
});
