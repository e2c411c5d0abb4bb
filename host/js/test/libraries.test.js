// The real client libraries, judged from the servers' ledgers.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { describe, it } from "node:test";
import { inspect } from "node:util";
import { RateLimitError, REST } from "@discordjs/rest";
import { Api, InputFile } from "grammy";
import { discordOptions, grammyOptions } from "reprise-retry/presets";
import { VirtualClock } from "reprise-retry/testing";
import { script, start, TOKEN, world } from "./support/fakes.js";
import { failureOf, realFetch, serve } from "./support/local.js";
import { prompt, SDKS } from "./support/models.js";

const quick = (options) => ({ env: {}, clock: new VirtualClock(), ...options });
const faulty = (...faults) => world({ faults: { script: faults } });

async function summary(run) {
  const { requests, delivered } = await run.ledger();
  return { requests: requests.length, delivered: delivered.map(({ text }) => text) };
}

describe("grammY", () => {
  const api = ({ url }, options = quick()) =>
    new Api(TOKEN, { ...grammyOptions(options), apiRoot: url });

  for (const fault of ["reset-after", "bad-gateway-after"]) {
    it(`does not post twice after ${fault}`, async () => {
      const run = await faulty(fault);
      const error = await failureOf(api(run).sendMessage(1, "hello"));
      assert.equal(error.error_code, 424);
      assert.match(error.description, /^reprise: outcome unknown/);
      assert.deepEqual(await summary(run), { requests: 1, delivered: ["hello"] });
    });
  }

  it("delivers broken markup as plain text", async () => {
    const run = await world();
    await api(run).sendMessage(1, "<b>1 < 2", { parse_mode: "HTML" });
    assert.deepEqual(await summary(run), { requests: 2, delivered: ["1 < 2"] });
  });

  it("retries an upload from a stream, and keeps it ahead of a later message", async () => {
    const run = await faulty("unavailable");
    const file = new InputFile([Buffer.alloc(300_000, 1), Buffer.alloc(300_000, 2)].values());
    const bot = api(run);
    const upload = bot.sendDocument(1, file, { caption: "<i>first", parse_mode: "HTML" });
    await Promise.all([upload, bot.sendMessage(1, "second")]);
    assert.deepEqual(await summary(run), { requests: 4, delivered: ["first", "second"] });
    assert.ok(Object.values((await run.requests())[2].fields).includes(600_000));
  });

  it("makes no more than 3 requests, and leaks no token", async () => {
    const run = await script({ fault: "reset" });
    const error = await failureOf(api(run).getMe());
    assert.equal(error.error.outcome, "exhausted");
    assert.doesNotMatch(inspect(error, { depth: null }), /FAKESECRET/);
    assert.equal((await run.requests()).length, 3);
  });

  it("is aborted in a wait", async () => {
    const run = await script({ status: 429, headers: { "retry-after": "50" }, json: {} });
    const controller = new AbortController();
    const options = {
      env: {},
      isolated: true,
      onEvent: () => setImmediate(() => controller.abort()),
    };
    const error = await failureOf(api(run, options).sendMessage(1, "hi", {}, controller.signal));
    assert.deepEqual([error.error.name, (await run.requests()).length], ["AbortError", 1]);
  });
});

describe("@discordjs/rest", () => {
  const rest = ({ url }) =>
    new REST({ ...discordOptions(quick()), api: `${url}/api` }).setToken(TOKEN);
  const [route, body] = ["/channels/100000000000000001/messages", { content: "hello" }];

  for (const files of [undefined, [{ name: "a.bin", data: Buffer.alloc(100_000) }]]) {
    it(`posts ${files ? "an upload" : "a message"} once when its reply is lost`, async () => {
      const run = await faulty("reset-after", "bad-gateway-after");
      assert.equal((await rest(run).post(route, { body, files })).content, "hello");
      assert.deepEqual(await summary(run), { requests: 3, delivered: ["hello"] });
    });
  }

  it("does not post to a webhook twice", async () => {
    const run = await faulty("reset-after");
    const error = await failureOf(rest(run).post("/webhooks/1/token", { body, auth: false }));
    assert.deepEqual([error.status, (await run.requests()).length], [424, 1]);
  });

  for (const status of [429, 502]) {
    it(`makes no more than 3 requests on ${status}`, async () => {
      const run = await script({ status, headers: { via: "1.1" }, json: { retry_after: 1 } });
      const error = await failureOf(rest(run).get(route));
      assert.equal(error instanceof RateLimitError, status === 429);
      assert.equal((await run.requests()).length, 3);
    });
  }

  it("waits for an empty bucket where the library would throw", async () => {
    const run = await start("/scenarios/discord-burst");
    const options = { ...discordOptions({ env: {}, isolated: true }), api: `${run.url}/api` };
    const client = new REST(options).setToken(TOKEN);
    const texts = [..."abcdefg"];
    await Promise.all(texts.map((content) => client.post(route, { body: { content } })));
    assert.deepEqual((await summary(run)).delivered, texts);
  });
});

for (const [name, { preset, connect, content: event, textOf }] of Object.entries(SDKS)) {
  const wirings = {
    "its preset": { wire: () => preset(quick()), retryCounts: ["0", "0"] },
    "only the fetch": { wire: () => ({ fetch: realFetch() }), retryCounts: ["0", "1"] },
  };
  for (const [wiring, { wire, retryCounts }] of Object.entries(wirings)) {
    describe(`the ${name} SDK, with ${wiring}`, { concurrency: true }, () => {
      it("raises on a long hint, so that the caller can fail over", async () => {
        const refusal = { model: "first", status: 429, headers: { "retry-after": "120" } };
        const run = await world({ refusals: [refusal] });
        const sdk = connect(run.url, wire());
        const error = await failureOf(sdk.create(prompt("first")));
        assert.deepEqual([error.status, error.headers.get("reprise-outcome")], [429, "deferred"]);
        await sdk.create(prompt("second"));
        assert.deepEqual(
          (await run.requests()).map(({ fields }) => fields.model),
          ["first", "second"],
        );
      });

      it("has a short hint retried, by the right party", async () => {
        const run = await world({
          refusals: [{ times: 1, status: 429, headers: { "retry-after": "1" } }],
        });
        await connect(run.url, wire()).create(prompt("first"));
        const counts = (await run.requests()).map(
          ({ headers }) => headers["x-stainless-retry-count"],
        );
        assert.deepEqual(counts, retryCounts);
      });

      for (const reply of [{ status: 500, json: {} }, { fault: "reset" }]) {
        it(`makes no more than 3 requests on ${reply.status ?? reply.fault}`, async () => {
          const run = await script(reply);
          await failureOf(connect(run.url, wire()).create(prompt("first")));
          assert.equal((await run.requests()).length, 3);
        });
      }

      it("gets each event of a stream before the next is sent", async (t) => {
        const [words, received, progress] = [["one", "two", "three"], [], new EventEmitter()];
        const url = await serve(t, async (_, response) => {
          response.writeHead(200, { "content-type": "text/event-stream" });
          for (const word of words) {
            response.write(event(word));
            await once(progress, "received");
          }
        });
        for await (const each of await connect(url, wire()).create(prompt("m", { stream: true }))) {
          if (received.push(textOf(each)) === words.length) break;
          progress.emit("received");
        }
        assert.deepEqual(received, words);
      });
    });
  }
}
