// An outcome describes the whole response. The real SDKs show each way in which one can fail.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { createFetch } from "reprise-retry";
import { VirtualClock } from "reprise-retry/testing";
import { script } from "./support/fakes.js";
import { failureOf, post } from "./support/local.js";
import { prompt, readAll, SDKS, streaming } from "./support/models.js";
import { replay } from "./support/replay.js";

const STREAM = prompt("m", { stream: true });

for (const [name, sdk] of Object.entries(SDKS)) {
  const { opening, ping, content, ending, error } = sdk;
  const wirings = {
    "its preset": sdk.preset,
    "only the fetch": (options) => ({ fetch: createFetch(options) }),
  };
  for (const [wiring, wire] of Object.entries(wirings)) {
    /** A client for a server with these replies, and the outcomes that it reports. */
    async function setUp(replies, retry) {
      const [run, outcomes] = [await script(...replies), []];
      const onEvent = ({ outcome, reason }) => outcome && outcomes.push(`${outcome} ${reason}`);
      const options = wire({
        env: {},
        isolated: true,
        onEvent,
        retry: { minDelayMs: 5, ...retry },
      });
      const count = async () => (await run.requests()).length;
      return { run, options, client: sdk.connect(run.url, options), outcomes, count };
    }

    describe(`the ${name} SDK, with ${wiring}`, { concurrency: true }, () => {
      const whole = { status: 200, json: sdk.whole("whole") };
      const headers = { "content-type": "application/json" };
      const spoilt = {
        "an error inside a 200": { status: 200, json: sdk.errorJson },
        "a reply that breaks off": {
          status: 200,
          headers,
          chunks: [{ body: "{" }],
          fault: "reset",
        },
      };
      for (const [fault, reply] of Object.entries(spoilt)) {
        it(`${fault} is retried`, async () => {
          const { client, outcomes, count } = await setUp([reply, whole]);
          assert.equal(sdk.textOf(await client.create(prompt("m"))), "whole");
          assert.deepEqual([outcomes, await count()], [["ok succeeded"], 2]);
        });

        it(`${fault}, every time, is an error after 3 requests`, async () => {
          const { client, outcomes, count } = await setUp([reply]);
          await failureOf(client.create(prompt("m")));
          assert.deepEqual([outcomes.length, await count()], [1, 3]);
          assert.match(outcomes[0], /^exhausted/);
        });
      }

      const good = streaming([opening, content("a"), content("b"), ending]);
      const beforeContent = {
        "an error": streaming([opening, ping, error]),
        "a clean end": streaming([opening, ping]),
        "a break": streaming([opening], "reset"),
        "a stall": streaming([opening, ping], "stall"),
      };
      for (const [fault, reply] of Object.entries(beforeContent)) {
        it(`${fault} before a stream's content is retried, unseen`, async () => {
          const retry = fault === "a stall" && { firstContentTimeoutMs: 1500 };
          const { client, outcomes, count } = await setUp([reply, good], retry);
          assert.deepEqual(await readAll(sdk, client.create(STREAM)), { text: "ab" });
          assert.deepEqual([outcomes, await count()], [["ok succeeded"], 2]);
        });
      }

      it("a stream that is empty every time is an error", async () => {
        const { client, count } = await setUp([beforeContent["a clean end"]]);
        assert.ok((await readAll(sdk, client.create(STREAM))).error);
        assert.equal(await count(), 3);
      });

      const afterContent = [
        ["truncated", streaming([opening, content("a")])],
        ["truncated", streaming([opening, content("a")], "reset")],
        ["stream-error", streaming([opening, content("a"), error])],
        ["stalled", streaming([opening, content("a"), ping], "stall")],
      ];
      for (const [reason, reply] of afterContent) {
        it(`a stream that ends ${reason} (${reply.fault ?? "cleanly"}) is not retried`, async () => {
          const retry = reason === "stalled" && { idleTimeoutMs: 500 };
          const { client, outcomes, count } = await setUp([reply, good], retry);
          const read = await readAll(sdk, client.create(STREAM));
          assert.deepEqual([read.text, outcomes, await count()], ["a", [`exhausted ${reason}`], 1]);
          // Anthropic's SDK wraps an error from the body in its own.
          const ours = read.error.outcome ? read.error : read.error.cause;
          if (reason === "stream-error") assert.match(read.error.message, /Overloaded/);
          else assert.deepEqual([ours.outcome, ours.reason], ["exhausted", reason]);
        });
      }

      it("a redirect of a request with an effect that is not followed is rejected", async () => {
        const { run, options, outcomes } = await setUp([
          { status: 307, headers: { location: "/" } },
        ]);
        const client = sdk.connect(run.url, { ...options, fetchOptions: { redirect: "manual" } });
        const tools = [{ type: "mcp", server_url: "http://127.0.0.1:1" }];
        assert.equal((await failureOf(client.create(prompt("m", { tools })))).status, 307);
        assert.deepEqual(outcomes, ["rejected redirected"]);
      });

      it("90 s of pings do not run into the SDK's timeout of 30 s", async () => {
        const clock = new VirtualClock(0);
        const pings = Array(18).fill({ afterMs: 5000, body: ping });
        const chunks = [{ body: opening }, ...pings, { body: content("a") }, { body: ending }];
        const fetch = replay([{ ...good, chunks }], clock);
        const options = wire({ env: {}, clock, fetch });
        let headAt;
        const timed = async (url, init) => {
          const response = await options.fetch(url, init);
          headAt = clock.now();
          return response;
        };
        const client = sdk.connect("http://localhost", {
          ...options,
          fetch: timed,
          timeout: 30_000,
        });
        assert.deepEqual(await readAll(sdk, client.create(STREAM)), { text: "a" });
        assert.deepEqual([fetch.requests.length, clock.now()], [1, 90_000]);
        assert.ok(headAt < 30_000, `the head came after ${headAt} ms`);
      });
    });
  }
}

describe("a slow stream that fails before its content", () => {
  const { opening, ping, content, ending, error } = SDKS.OpenAI;
  const chunks = [
    { body: opening },
    ...Array(8).fill({ afterMs: 5000, body: ping }),
    { body: error },
  ];
  const failing = { ...streaming([]), chunks };
  const call = (replies, signal) => {
    const clock = new VirtualClock(0);
    const fetch = createFetch({ env: {}, clock, fetch: replay(replies, clock) });
    return fetch("https://api.openai.com/v1/chat/completions", post(STREAM, { signal }));
  };

  it("goes on with the next attempt, in the body that the caller has", async () => {
    const replies = [failing, streaming([opening, content("a"), ending])];
    const text = await (await call(replies, new AbortController().signal)).text();
    assert.equal(text.replace(/^(:.*\n+)+/, ""), opening + content("a") + ending);
  });

  it("ends that body with an error if no attempt works", async () => {
    const response = await call([failing], new AbortController().signal);
    const { outcome, attempts } = await failureOf(response.text());
    assert.deepEqual([response.status, outcome, attempts], [200, "exhausted", 3]);
  });

  it("is held to the end for a caller with no signal", async () => {
    assert.equal((await call([failing])).headers.get("reprise-outcome"), "exhausted");
  });
});

it("a completion that its server pads for 90 s has its head in time, and parses", async () => {
  const [sdk, clock] = [SDKS.OpenAI, new VirtualClock(0)];
  const padding = Array(18).fill({ afterMs: 5000, body: " \n" });
  const chunks = [...padding, { body: JSON.stringify(sdk.whole("whole")) }];
  const fetch = replay(
    [{ status: 200, headers: { "content-type": "application/json" }, chunks }],
    clock,
  );
  const client = sdk.connect("http://localhost", sdk.preset({ env: {}, clock, fetch }));
  const response = await client.create(prompt("m")).asResponse();
  assert.ok(clock.now() < 30_000, `the head came after ${clock.now()} ms`);
  assert.equal(sdk.textOf(await response.json()), "whole");
});
