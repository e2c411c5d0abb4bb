// Failover and hedging through the real SDKs, with nothing but a config.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { createFetch, SettingsError } from "reprise-retry";
import { script } from "./support/fakes.js";
import { failureOf, post, realFetch, until } from "./support/local.js";
import { prompt, provider, readAll, SDKS } from "./support/models.js";

const SPARE_KEY = "SPARESECRET";

const configOf = (first, second, group) => ({
  failover: [
    {
      baseUrl: `${first.url}/v1`,
      targets: [
        { name: "main" },
        { name: "spare", baseUrl: `${second.url}/v1`, keyEnv: "SPARE", model: "other" },
      ],
      ...group,
    },
  ],
});

for (const [name, sdk] of Object.entries(SDKS)) {
  const answer = (text) => (request) =>
    request.body.stream
      ? { events: [sdk.opening, sdk.content(text), sdk.ending] }
      : { json: sdk.whole(text) };
  const wirings = {
    "its preset": sdk.preset,
    "only the fetch": (options) => ({ fetch: createFetch(options) }),
  };
  for (const [wiring, wire] of Object.entries(wirings)) {
    async function setUp(t, main, { spare = answer("spare"), retry } = {}) {
      const first = typeof main === "function" ? await provider(t, main) : await script(main);
      const [second, events] = [await provider(t, spare), []];
      const config = configOf(first, second);
      const onEvent = (event) => events.push(event);
      const options = wire({ env: { SPARE: SPARE_KEY }, isolated: true, config, retry, onEvent });
      return { first, second, events, client: sdk.connect(first.url, options) };
    }

    describe(`the ${name} SDK, with ${wiring}`, { concurrency: true }, () => {
      const error = (status, type, headers) => () => ({
        status,
        headers,
        json: { error: { type, code: type } },
      });
      const troubles = [
        ["is throttled for an hour", error(429, "rate_limit_error", { "retry-after": "3600" }), 3],
        ["says to wait 45 s", error(429, "rate_limit_error", { "retry-after": "45" }), 3],
        [
          "is out of quota",
          error(
            name === "OpenAI" ? 429 : 402,
            name === "OpenAI" ? "insufficient_quota" : "billing_error",
          ),
          10,
        ],
        ["refuses its key", error(401, "authentication_error"), 10],
        ["answers 503", error(503, "api_error"), 15],
        ["is down", { fault: "refuse" }, 0],
      ];
      for (const [trouble, main, most] of troubles) {
        it(`goes to the spare when the first target ${trouble}`, async (t) => {
          const { first, second, events, client } = await setUp(t, main);
          for (let call = 0; call < 30; call += 1) {
            const { data, response } = await client.create(prompt("m")).withResponse();
            assert.deepEqual(
              [sdk.textOf(data), response.headers.get("reprise-target")],
              ["spare", "spare"],
            );
          }
          assert.ok(
            (first.seen?.length ?? 0) <= most,
            `${first.seen?.length} requests to the first`,
          );
          assert.equal(second.seen[0].body.model, "other");
          assert.match(inspect(second.seen[0].headers), /SPARESECRET/);
          assert.doesNotMatch(inspect(second.seen, { depth: null }), /FAKESECRET/);
          assert.doesNotMatch(inspect(first.seen, { depth: null }), /SPARESECRET/);
          assert.doesNotMatch(JSON.stringify(events), /SECRET/);
        });
      }

      it("comes back when the first target's wait is over", async (t) => {
        const held = error(429, "rate_limit_error", { "retry-after": "2" });
        const { client } = await setUp(t, (request, n) =>
          n === 1 ? held() : answer("main")(request),
        );
        const ask = async () => sdk.textOf(await client.create(prompt("m")));
        assert.equal(await ask(), "spare");
        await sleep(2500);
        assert.equal(await ask(), "main");
      });

      it("sees one stream when the first target's has no content in time", async (t) => {
        const silent = () => ({ events: [sdk.opening, sdk.ping], stalls: true });
        const { first, client } = await setUp(t, silent, {
          retry: { firstContentTimeoutMs: 2000 },
        });
        assert.deepEqual(await readAll(sdk, client.create(prompt("m", { stream: true }))), {
          text: "spare",
        });
        await until(() => first.seen[0].isCancelled);
      });

      it("does not take a bad request, or one that may have acted, to the spare", async (t) => {
        const tools = [{ type: "mcp", server_url: "http://127.0.0.1:1" }];
        for (const [main, more, status] of [
          [error(400, "invalid_request_error"), {}, 400],
          [{ fault: "reset" }, { tools }, 424],
        ]) {
          const { second, client } = await setUp(t, main);
          assert.equal((await failureOf(client.create(prompt("m", more)))).status, status);
          assert.deepEqual(second.seen, []);
        }
      });

      it("gets the soonest wait when every target is held", async (t) => {
        const held = (seconds) => error(429, "rate_limit_error", { "retry-after": seconds });
        const { client } = await setUp(t, held("300"), { spare: held("3600") });
        const failure = await failureOf(client.create(prompt("m")));
        const waitMs = Number(failure.headers.get("reprise-wait-ms"));
        assert.ok(failure.status === 429 && waitMs > 250_000 && waitMs <= 300_000, `${waitMs}`);
        assert.doesNotMatch(inspect(failure, { depth: null }), /SECRET/);
      });

      for (const stream of [false, true]) {
        it(`has a slow ${stream ? "stream" : "reply"} hedged, and the loser cancelled`, async (t) => {
          const slow = stream ? { events: [sdk.opening], stalls: true } : undefined;
          const main = (request) => (request.body.user ? slow : answer("main")(request));
          const { first, client } = await setUp(t, main, { retry: { hedgeAfterMs: 1500 } });
          // Hedges are paid for by other calls.
          for (let call = 0; call < 30; call += 1) await client.create(prompt("m"));
          const creating = client.create(prompt("m", { stream, user: "slow" }));
          assert.equal(
            stream ? (await readAll(sdk, creating)).text : sdk.textOf(await creating),
            "spare",
          );
          await until(() => first.seen.at(-1).isCancelled);
        });
      }

      it("keeps the first attempt if it beats its hedge, which is cancelled", async (t) => {
        let hedge;
        const hedged = new Promise((resolve) => {
          hedge = resolve;
        });
        const main = async (request) => answer(request.body.user ? await hedged : "main")(request);
        const spare = (request) => (request.body.user ? hedge("late") : answer("spare")(request));
        const { second, client } = await setUp(t, main, { spare, retry: { hedgeAfterMs: 1500 } });
        for (let call = 0; call < 30; call += 1) await client.create(prompt("m"));
        assert.equal(sdk.textOf(await client.create(prompt("m", { user: "slow" }))), "late");
        await until(() => second.seen.at(-1).isCancelled);
      });

      it("does not follow a redirect to another origin with a target's key", async (t) => {
        const third = await provider(t, answer("third"));
        const spare = () => ({ status: 307, headers: { location: third.url } });
        const { client } = await setUp(t, { fault: "refuse" }, { spare });
        await client.create(prompt("m"));
        assert.equal(third.seen.length, 1);
        assert.doesNotMatch(inspect(third.seen, { depth: null }), /SECRET/);
      });
    });
  }
}

it("an unset variable is an error when the client is made", () => {
  const config = configOf({ url: "https://a.example" }, { url: "https://b.example" });
  assert.throws(() => createFetch({ env: {}, config }), {
    constructor: SettingsError,
    message: /SPARE/,
  });
});

it("a target's model goes into a large prompt of any script, wherever the field stands", async (t) => {
  const first = await script({ status: 429, headers: { "retry-after": "3600" } });
  const second = await provider(t, () => ({ json: SDKS.OpenAI.whole("spare") }));
  const fetch = realFetch({ env: { SPARE: SPARE_KEY }, config: configOf(first, second) });
  const messages = [{ role: "user", content: "é \u{1F600} ".repeat(20_000) }];
  const request = { messages, model: "m", user: "ü".repeat(20_000) };
  await fetch(`${first.url}/v1/chat/completions`, post(request));
  assert.ok(JSON.stringify(second.seen[0].body) === JSON.stringify({ ...request, model: "other" }));
});
