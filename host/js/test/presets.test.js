// More real libraries: no duplicate, no multiplied attempts, no bypass, and a readable outcome.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { inspect } from "node:util";
import { createOpenAI } from "@ai-sdk/openai";
import { ApiError, GoogleGenAI } from "@google/genai";
import { WebClient } from "@slack/web-api";
import { APICallError, generateText, streamText } from "ai";
import { AwsClient } from "aws4fetch";
import axios from "axios";
import {
  aiSdkOptions,
  axiosOptions,
  genaiOptions,
  slackOptions,
  withTelegraf,
} from "reprise-retry/presets";
import { VirtualClock } from "reprise-retry/testing";
import { Telegraf } from "telegraf";
import { script, TOKEN, world } from "./support/fakes.js";
import { failureOf, post, realFetch, runModule, until } from "./support/local.js";
import { SDKS, streaming } from "./support/models.js";

const quick = (options) => ({ env: {}, clock: new VirtualClock(), ...options });
const count = async (run) => (await run.requests()).length;
const throttled = (seconds) => ({
  status: 429,
  headers: { "retry-after": `${seconds}` },
  json: {},
});

describe("@slack/web-api", () => {
  const say = ({ url }) =>
    new WebClient(TOKEN, { ...slackOptions(quick()), slackApiUrl: `${url}/api/` }).chat.postMessage(
      {
        channel: "C1",
        text: "hello",
      },
    );

  it("does not post twice when a reply is lost", async () => {
    const run = await script({ fault: "reset" });
    const { statusCode, headers } = await failureOf(say(run));
    assert.deepEqual(
      [statusCode, headers["reprise-outcome"], await count(run)],
      [424, "unknown", 1],
    );
  });

  it("has a wait sat out", async () => {
    const run = await script(throttled(30), { status: 200, json: { ok: true, ts: "1" } });
    assert.deepEqual([(await say(run)).ts, await count(run)], ["1", 2]);
  });

  for (const [seconds, requests] of [
    [1, 3],
    [3600, 1],
  ]) {
    it(`throws after ${requests} of a wait for ${seconds} s`, async () => {
      const run = await script(throttled(seconds));
      assert.deepEqual(
        [(await failureOf(say(run))).retryAfter, await count(run)],
        [seconds, requests],
      );
    });
  }
});

describe("the Vercel AI SDK", () => {
  const model = ({ url }) =>
    createOpenAI({ ...aiSdkOptions(quick()), apiKey: TOKEN, baseURL: `${url}/v1` }).chat("m");
  const rows = [
    [{ status: 500, json: { error: { message: "Oops" } } }, "exhausted", 3],
    [{ status: 200, json: SDKS.OpenAI.errorJson }, "exhausted", 3],
    [{ fault: "reset" }, "exhausted", 3],
    [throttled(3600), "deferred", 1],
    [{ status: 400, json: { error: { message: "Oops" } } }, "rejected", 1],
  ];
  for (const [reply, outcome, requests] of rows) {
    it(`ends ${outcome} after ${requests} of ${reply.status ?? reply.fault}`, async () => {
      const run = await script(reply);
      const error = await failureOf(generateText({ model: model(run), prompt: "hi" }));
      assert.ok(APICallError.isInstance(error));
      assert.deepEqual([error.outcome, await count(run)], [outcome, requests]);
      if (reply.status >= 400) assert.equal(error.statusCode, reply.status);
      if (reply.status === 400) assert.match(error.message, /Oops/);
    });
  }

  it("streams after a retry", async () => {
    const { content, ending } = SDKS.OpenAI;
    const run = await script({ status: 503 }, streaming([content("a"), content("b"), ending]));
    assert.equal(await streamText({ model: model(run), prompt: "hi" }).text, "ab");
  });
});

describe("@google/genai", () => {
  const connect = ({ url }) =>
    new GoogleGenAI({ apiKey: TOKEN, httpOptions: { ...genaiOptions(quick()), baseUrl: url } });
  const generate = (run) => connect(run).models.generateContent({ model: "m", contents: "hi" });
  const unavailable = { status: 503, json: { error: { code: 503, status: "UNAVAILABLE" } } };

  it("has a failure retried", async () => {
    const candidates = [{ content: { parts: [{ text: "a" }] }, finishReason: "STOP" }];
    const run = await script(unavailable, { status: 200, json: { candidates } });
    assert.equal((await generate(run)).text, "a");
  });

  it("throws its own error, with the outcome, after 3 requests", async () => {
    const run = await script(unavailable);
    const error = await failureOf(generate(run));
    assert.ok(error instanceof ApiError);
    const { outcome } = JSON.parse(error.message).reprise;
    assert.deepEqual([error.status, outcome, await count(run)], [503, "exhausted", 3]);
  });

  for (const [reply, outcome, requests] of [
    [throttled(1), "exhausted", 3],
    [{ fault: "reset" }, "unknown", 1],
  ]) {
    it(`does not add retries to an interaction that ends ${outcome}`, async () => {
      const run = await script(reply);
      const error = await failureOf(connect(run).interactions.create({ agent: "a", input: "hi" }));
      assert.match(inspect(error, { depth: null }), new RegExp(outcome));
      assert.equal(await count(run), requests);
    });
  }
});

describe("axios", () => {
  const client = () => axios.create(axiosOptions(quick()));

  it("has a wait sat out", async () => {
    const run = await script(throttled(30), { status: 200, json: { id: 1 } });
    assert.deepEqual((await client().post(run.url, { a: "é" })).data, { id: 1 });
    const sent = (await run.requests()).map(({ fields }) => fields);
    assert.deepEqual(sent, [{ a: "é" }, { a: "é" }]);
  });

  it("keeps the outcome of a lost reply, and of a refusal", async () => {
    const [lost, refused] = [await script({ fault: "reset" }), await script({ status: 503 })];
    const { code, cause } = await failureOf(client().post(lost.url, {}));
    assert.deepEqual([code, cause.outcome, await count(lost)], ["ERR_NETWORK", "unknown", 1]);
    const { response } = await failureOf(client().get(refused.url));
    assert.deepEqual([response.headers["reprise-outcome"], await count(refused)], ["exhausted", 3]);
  });
});

describe("Telegraf", () => {
  const api = ({ url }, options = quick()) =>
    withTelegraf(new Telegraf(TOKEN, { telegram: { apiRoot: url } }), options).telegram;
  const texts = async (run) => (await run.ledger()).delivered.map(({ text }) => text);

  it("does not post twice when a reply is lost", async () => {
    const run = await world({ faults: { script: ["reset-after"] } });
    const error = await failureOf(api(run).sendMessage(1, "hello"));
    assert.deepEqual([error.code, await texts(run)], [424, ["hello"]]);
  });

  it("keeps order through a retry", async () => {
    const run = await world({ faults: { script: ["unavailable"] } });
    const [telegram, sent] = [api(run), [..."abcdé"]];
    await Promise.all(sent.map((text) => telegram.sendMessage(1, text)));
    assert.deepEqual(await texts(run), sent);
  });

  it("retries an upload", async () => {
    const run = await world({ faults: { script: ["unavailable"] } });
    await api(run).sendDocument(
      1,
      { source: Buffer.alloc(600_000), filename: "a" },
      { caption: "a" },
    );
    assert.deepEqual(
      [await texts(run), (await run.requests())[1].fields.document],
      [["a"], 600_000],
    );
  });

  it("makes no more than 3 requests, names the outcome, and leaks no token", async () => {
    const run = await script({ fault: "reset" });
    const error = await failureOf(api(run).getMe());
    assert.match(error.message, /exhausted \(reset\)/);
    assert.doesNotMatch(inspect(error, { depth: null }), /FAKESECRET/);
    assert.equal(await count(run), 3);
  });

  it("keeps nothing of a call that is over", async () => {
    const source = `
      import { withTelegraf } from "reprise-retry/presets";
      import { Telegraf } from "telegraf";
      const fetch = async () => Response.json({ ok: true, result: "x".repeat(50_000) });
      const { telegram } = withTelegraf(new Telegraf("1:token"), { fetch });
      async function round() {
        for (let call = 0; call < 400; call++) await telegram.getMe();
        await new Promise(setImmediate).then(() => gc());
        return process.memoryUsage().heapUsed;
      }
      console.log(-(await round()) + (await round()));`;
    assert.ok(Number(await runModule(source, { flags: ["--expose-gc"] })) < 2e6);
  });

  it("is aborted in a wait", async () => {
    const [run, controller, reasons] = [await script(throttled(50)), new AbortController(), []];
    const telegram = api(run, {
      env: {},
      isolated: true,
      onEvent: ({ reason }) => reasons.push(reason),
    });
    const failing = failureOf(telegram.callApi("getMe", {}, { signal: controller.signal }));
    await until(() => reasons.includes("throttled"));
    controller.abort();
    assert.equal((await failing).name, "AbortError");
    await until(() => reasons.includes("cancelled"));
  });
});

it("each attempt is signed afresh by an inner fetch", async () => {
  const run = await script(throttled(1), { status: 200 });
  const keys = { accessKeyId: "AKID", secretAccessKey: "secret" };
  const aws = new AwsClient({ ...keys, service: "sqs", region: "eu-west-1" });
  const signing = realFetch({ fetch: async (url, init) => fetch(await aws.sign(url, init)) });
  assert.equal((await signing(run.url, post({}))).status, 200);
  const [first, second] = (await run.requests()).map(({ headers }) => headers);
  assert.match(first.authorization, /^AWS4-HMAC-SHA256 /);
  assert.ok(first["x-amz-date"] < second["x-amz-date"]);
  assert.notEqual(first.authorization, second.authorization);
});
