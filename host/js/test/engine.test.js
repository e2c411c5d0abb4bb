import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { createFetch, SettingsError } from "reprise-retry";
import { resolveSettings, startPolicy } from "reprise-retry/policy";
import { VirtualClock } from "reprise-retry/testing";
import { script, TOKEN } from "./support/fakes.js";
import { post, quickFetch, runModule, scratch } from "./support/local.js";

const attempts = (count) => ({ providers: { http: { retry: { attempts: count } } } });

describe("settings", () => {
  const attemptsOf = async (options) => {
    const fetch = async () => new Response(null, { status: 503 });
    const response = await quickFetch({ ...options, fetch })("http://localhost");
    return Number(response.headers.get("reprise-attempts"));
  };

  it("come from files, objects, text and options", async (t) => {
    const home = scratch(t);
    const own = join(home, "own.json5");
    mkdirSync(join(home, ".openclaw"));
    writeFileSync(join(home, ".openclaw/openclaw.json"), "{ $include: 'more.json' }");
    writeFileSync(join(home, ".openclaw/more.json"), JSON.stringify(attempts(2)));
    writeFileSync(own, JSON.stringify(attempts(4)));
    const rows = [
      [{}, 3],
      [{ env: { HOME: home } }, 2],
      [{ env: { HOME: home, REPRISE_CONFIG: own } }, 4],
      [{ config: own }, 4],
      [{ config: pathToFileURL(own) }, 4],
      [{ config: attempts(5) }, 5],
      [{ config: "{ providers: { http: { retry: { attempts: 6 } } } }" }, 6],
      [{ config: own, retry: { attempts: 1, jitter: undefined, maxWaitMs: null } }, 1],
    ];
    for (const [options, expected] of rows) assert.equal(await attemptsOf(options), expected);
  });

  it("that are wrong are refused at once, without quoting the file", (t) => {
    const folder = scratch(t);
    const file = (name, content) => {
      writeFileSync(join(folder, name), content);
      return join(folder, name);
    };
    mkdirSync(join(folder, "inner"));
    symlinkSync(file("outside", "{}"), join(folder, "inner/link"));
    const rows = [
      [{ retry: { atempts: 1 } }, /atempts/],
      [{ retry: { attempts: true } }, /attempts/],
      [{ retry: 3 }, /must be an object/],
      [{ store: {} }, /swap, put and read/],
      [{ provider: "telegraph" }, /telegram/],
      [{ config: join(folder, "missing") }, /missing/],
      [{ config: folder }, /EISDIR/],
      [{ config: file("syntax", `{ token: '${TOKEN}' oops }`) }, /syntax/],
      [{ config: file("binary", Buffer.from([0xff])) }, /utf-8/i],
      [{ config: file("large", "{}".padEnd((4 << 20) + 1)) }, /large/],
      [{ config: file("inner/escape", "{ $include: 'link' }") }, /escape/],
    ];
    for (const [options, message] of rows) {
      const isClean = (error) => error instanceof SettingsError && !error.stack.includes(TOKEN);
      assert.throws(() => quickFetch(options), message);
      assert.throws(() => quickFetch(options), isClean);
    }
    assert.doesNotThrow(() => quickFetch({ config: file("limit", "{}".padEnd(4 << 20)) }));
  });
});

it("clients share holds whatever their settings, unless one is isolated", async () => {
  const run = await script({ status: 429, headers: { "retry-after": "3600" } });
  const sentBy = async (options) =>
    (await createFetch({ env: {}, ...options })(run.url)).headers.get("reprise-attempts");
  assert.equal(await sentBy({ config: attempts(7) }), "1");
  assert.equal(await sentBy({ config: attempts(8) }), "0");
  assert.equal(await sentBy({ config: attempts(7), isolated: true }), "1");
});

it("2,000 clients leak nothing", async () => {
  const source = `
    import { setTimeout as sleep } from "node:timers/promises";
    import { createFetch } from "reprise-retry";
    async function round() {
      for (let i = 1; i <= 2000; i++) {
        const config = { profiles: { own: { hosts: ["own" + i + ".example"] } } };
        const fetch = async () => new Response("ok");
        await (await createFetch({ config, retry: { minDelayMs: i }, fetch })("http://localhost")).text();
        if (i % 100 === 0) await sleep(1).then(() => gc());
      }
      for (let i = 0; i < 4; i++) await sleep(20).then(() => gc());
      const { heapUsed, external } = process.memoryUsage();
      return (heapUsed + external) / 2 ** 20;
    }
    const first = await round();
    console.log(JSON.stringify([first, await round()]));`;
  const [first, second] = JSON.parse(await runModule(source, { flags: ["--expose-gc"] }));
  assert.ok(first < 40 && second - first < 0.5, `${first} MiB, then ${second} MiB`);
});

it("a hook that throws does not fail the call", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const { url } = await script({ status: 200 });
  const response = await quickFetch({ onEvent: () => assert.fail() })(url);
  assert.deepEqual([response.status, logged.mock.callCount()], [200, 1]);
});

it("a client can replace the global fetch, and a later one does not stack on it", async (t) => {
  const run = await script({ status: 503 });
  const original = fetch;
  t.after(() => Object.assign(globalThis, { fetch: original }));
  globalThis.fetch = quickFetch();
  await fetch(run.url);
  await quickFetch()(run.url);
  assert.equal((await run.requests()).length, 6);
});

it("a virtual clock skips a wait, but times out no request in flight", async () => {
  const waiting = await script({ status: 429, headers: { "retry-after": "59" } }, { status: 200 });
  const slow = await script({ status: 200, delayMs: 300 });
  const clock = new VirtualClock(0);
  const fetch = quickFetch({ clock });
  const responses = await Promise.all([fetch(waiting.url), fetch(slow.url, post({}))]);
  assert.deepEqual(
    responses.map(({ status }) => status),
    [200, 200],
  );
  assert.ok(clock.now() >= 59_000);
});

it("the bare policy can be driven by hand", () => {
  const policy = startPolicy(resolveSettings({ env: {}, retry: { jitter: 0 } }));
  assert.ok(policy.begin(1, 0, "GET", "http://localhost/", "", "", 0) > 0);
  policy.fail(1, "connect");
  assert.deepEqual(policy.next(1, 0).step, { tag: "wait", val: 500 });
  assert.equal(policy.next(1, 500).step.tag, "send");
});

it("a trap ends the calls in flight honestly, and the next call has new nonces", async () => {
  const run = await script({ status: 200, delayMs: 300, json: {} });
  const source = `
    import { createFetch } from "reprise-retry";
    const fetch = createFetch({ provider: "discord", seed: 1n });
    const say = (channel, content) =>
      fetch("${run.url}/api/v10/channels/" + channel + "/messages", {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ content }),
      }).then(({ status }) => status, ({ outcome, reason }) => outcome + " " + reason);
    const calls = [say(1, "in flight"), say(1, "in line"), say("2?" + "x".repeat(20e6), "large")];
    console.log(JSON.stringify([...(await Promise.all(calls)), await say(1, "after")]));`;
  // The large URL does not fit in 8 MiB.
  const ends = await runModule(source, { flags: ["--wasm-max-mem-pages=128"] });
  const [lost, unsent] = ["unknown policy-failed", "exhausted policy-failed"];
  assert.deepEqual(JSON.parse(ends), [lost, unsent, unsent, 200]);
  const [before, after] = (await run.requests()).map(({ fields }) => fields);
  assert.deepEqual([before.content, after.content], ["in flight", "after"]);
  assert.notEqual(before.nonce, after.nonce);
});

it("two workers never share a nonce", async () => {
  const run = await script({ status: 200, json: {} });
  const source = `
    import { createFetch } from "reprise-retry";
    const fetch = createFetch({ provider: "discord" });
    const init = ${JSON.stringify(post({ content: "hello" }))};
    for (let i = 0; i < 5; i++) await fetch("${run.url}/api/v10/channels/1/messages", init);`;
  await Promise.all([runModule(source), runModule(source)]);
  assert.equal(new Set((await run.requests()).map(({ fields }) => fields.nonce)).size, 10);
});

it("10,000 calls can wait, and one abort ends them all", async () => {
  const fetch = quickFetch({ fetch: () => new Promise(() => {}) });
  const controller = new AbortController();
  const init = post({ chat_id: 1, text: "hello" }, { signal: controller.signal });
  const say = () => fetch(`http://localhost/bot${TOKEN}/sendMessage`, init);
  const calls = Array.from({ length: 1 + 10_000 }, () => say().catch(({ name }) => name));
  assert.equal(fetch.census().waiting, 10_000);
  controller.abort();
  assert.deepEqual(new Set(await Promise.all(calls)), new Set(["AbortError"]));
  assert.equal(fetch.census().calls, 0);
});
