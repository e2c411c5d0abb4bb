// Keys and holds that outlast a process.

import assert from "node:assert/strict";
import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { text } from "node:stream/consumers";
import { describe, it } from "node:test";
import { StoreError } from "reprise-retry";
import { ROOT, script, TOKEN } from "./support/fakes.js";
import {
  launchModule,
  post,
  realFetch,
  run,
  runModule,
  scratch,
  serve,
  until,
} from "./support/local.js";
import { memoryStore } from "./support/portable.js";

const SENT = { status: 200, json: { ok: true, result: { message_id: 7 } } };
const storeIn = (t) => join(scratch(t), "reprise.db");
const endOf = ({ headers }) => `${headers.get("reprise-outcome")} ${headers.get("reprise-reason")}`;
const count = async (server) => (await server.requests()).length;

function say(fetch, { url }, key) {
  const init = post({ chat_id: 1, text: "hello" });
  if (key) init.headers["reprise-key"] = key;
  return fetch(`${url}/bot${TOKEN}/sendMessage`, init);
}

for (const [kind, make] of Object.entries({ "a file": storeIn, "a user's own": memoryStore })) {
  describe(`with ${kind} as the store, another engine`, () => {
    it("gets the recorded response, and sends nothing", async (t) => {
      const [store, server] = [make(t), await script(SENT)];
      await say(realFetch({ store }), server, "k");
      const again = await say(realFetch({ store }), server, "k");
      assert.deepEqual([endOf(again), await again.json()], ["ok already-applied", SENT.json]);
      assert.equal(await count(server), 1);
    });

    it("shares the result of a call that is under way", async (t) => {
      const [store, server] = [make(t), await script({ ...SENT, delayMs: 1500 })];
      const both = await Promise.all([1, 2].map(() => say(realFetch({ store }), server, "k")));
      assert.deepEqual([...both.map(({ status }) => status), await count(server)], [200, 200, 1]);
    });

    it("honours a hold from its first call on", async (t) => {
      const json = { ok: false, error_code: 429, parameters: { retry_after: 3600 } };
      const [store, server] = [make(t), await script({ status: 429, json })];
      await say(realFetch({ store }), server);
      assert.match(endOf(await say(realFetch({ store }), server)), /^deferred/);
      assert.equal(await count(server), 1);
    });
  });
}

it("a hold survives a process that exits at once, and the store keeps none alive", async (t) => {
  const server = await script({ status: 429, headers: { "retry-after": "3600" } });
  const source = `
    import { createFetch } from "reprise-retry";
    console.log((await createFetch()("${server.url}")).headers.get("reprise-attempts"));`;
  const env = { REPRISE_STORE: storeIn(t) };
  assert.equal(await runModule(`${source} process.exit();`, { env }), "1");
  assert.equal(await runModule(source, { env }), "0");
});

it("the command and the package share one file", async (t) => {
  const [store, server] = [storeIn(t), await script(SENT)];
  const viaCommand = (key) =>
    run(join(ROOT, ".tools/bin/reprise"), [
      ...["--store", store, "send", "-X", "POST", `${server.url}/bot${TOKEN}/sendMessage`],
      ...["-H", `reprise-key: ${key}`, "--json", '{"chat_id":1,"text":"hello"}'],
    ]);
  const fetch = realFetch({ store });
  await say(fetch, server, "first");
  assert.match((await viaCommand("first")).stdout, /message_id/);
  await viaCommand("second");
  assert.equal(endOf(await say(fetch, server, "second")), "ok already-applied");
  assert.equal(await count(server), 2);
});

it("a store of version 1, as the Rust host wrote it, still opens", async (t) => {
  const store = storeIn(t);
  copyFileSync(join(ROOT, "tests/stores/version-1.store"), store);
  const inner = t.mock.fn();
  const order = (key) =>
    realFetch({ store, fetch: inner })(
      "https://shop.example/orders",
      post({}, { headers: { "reprise-key": key } }),
    );
  const sent = await order("sent");
  assert.deepEqual(
    [endOf(sent), sent.status, await sent.json()],
    ["ok already-applied", 201, { order: 17 }],
  );
  const lost = await order("lost").then(endOf, ({ outcome }) => outcome);
  assert.deepEqual([lost.split(" ")[0], inner.mock.callCount()], ["unknown", 0]);
});

it("senders that are killed at random repeat nothing, and lose nothing in silence", async (t) => {
  const [store, arrivals, TOTAL] = [storeIn(t), [], 400];
  const url = await serve(t, async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (body) arrivals.push(Number(body));
    setTimeout(() => response.end(body), Math.random() * 10);
  });
  const source = `
    import { createFetch } from "reprise-retry";
    const fetch = createFetch();
    let next = 0;
    async function work() {
      for (let n; (n = next++) < ${TOTAL}; ) {
        const headers = { "reprise-key": "n" + n, authorization: "Bearer ${TOKEN}" };
        const outcome = await fetch("${url}/orders/" + n, { method: "POST", headers, body: String(n) })
          .then(async (r) => (r.ok && (await r.text()) == n ? "ok" : r.headers.get("reprise-outcome")))
          .catch((error) => error.outcome);
        console.log(n, outcome);
      }
    }
    await Promise.all(Array.from({ length: 8 }, work));`;
  const start = () => launchModule(t, source, { env: { REPRISE_STORE: store } });
  for (let round = 1; round <= 4; round += 1) {
    const [senders, enough] = [[start(), start()], round * 60 + Math.random() * 30];
    await until(() => arrivals.length > enough);
    for (const sender of senders) sender.kill("SIGKILL");
    await Promise.all(senders.map(({ exited }) => exited));
  }
  const last = start();
  await last.exited;

  assert.equal(new Set(arrivals).size, arrivals.length);
  const ends = last.lines.map((line) => line.split(" "));
  const doubtful = ends.filter(([n, outcome]) => outcome !== "ok" || !arrivals.includes(Number(n)));
  assert.deepEqual(
    [ends.length, new Set(doubtful.map(([, end]) => end))],
    [TOTAL, new Set(["unknown"])],
  );
  assert.ok(doubtful.length <= 4 * 2 * 8);
  for (const name of readdirSync(dirname(store))) {
    const path = join(dirname(store), name);
    assert.equal(statSync(path).mode & 0o777, 0o600, name);
    assert.ok(!readFileSync(path).includes("FAKESECRET"), name);
  }
});

describe("a file that cannot be used is a clear error, and is left as it was", () => {
  const database = (sql) => (path) => {
    const opened = new DatabaseSync(path);
    opened.exec(sql);
    opened.close();
  };
  const rows = [
    [(path) => writeFileSync(path, "notes\n".repeat(100)), /not a database/],
    [database("CREATE TABLE theirs (a)"), /another program's/],
    [database("PRAGMA application_id = 0x72707273; PRAGMA user_version = 2"), /version 2/],
  ];
  for (const [spoil, message] of rows) {
    it(String(message), (t) => {
      const store = storeIn(t);
      spoil(store);
      const before = readFileSync(store);
      assert.throws(() => realFetch({ store }), { constructor: StoreError, message });
      assert.deepEqual(readFileSync(store), before);
    });
  }

  it("a missing folder", (t) => {
    assert.throws(() => realFetch({ store: join(scratch(t), "no/reprise.db") }), /ENOENT/);
  });

  it("a Node without node:sqlite", async (t) => {
    const source = `
      import { createFetch } from "reprise-retry";
      try { createFetch({ store: "${storeIn(t)}" }) } catch (error) { console.log(error.message) }`;
    assert.match(await runModule(source, { flags: ["--no-experimental-sqlite"] }), /Node 22\.13/);
  });
});

describe("when the store cannot be written, only calls with a key go unsent", () => {
  it("it is locked, which does not block the event loop", async (t) => {
    const logged = t.mock.method(console, "error", () => {});
    const [store, server] = [storeIn(t), await script(SENT)];
    const [fetch, other] = [realFetch({ store }), new DatabaseSync(store)];
    other.exec("BEGIN IMMEDIATE");
    const keyed = say(fetch, server, "k");
    const first = await Promise.race([keyed, fetch(`${server.url}/bot${TOKEN}/getMe`)]);
    assert.equal(first.status, 200);
    assert.deepEqual([endOf(await keyed), await count(server)], ["exhausted store-failed", 1]);
    assert.match(logged.mock.calls[0].arguments[0], /reprise\.db.*locked/);
    other.close();
    assert.equal((await say(fetch, server, "k")).status, 200);
  });

  it("the disk is full", async (t) => {
    const [store, server] = [storeIn(t), await script({ status: 200 })];
    const source = `
      import { createFetch } from "reprise-retry";
      process.on("SIGXFSZ", () => {});
      const fetch = createFetch({ store: "${store}" });
      for (let n = 0; ; n++) {
        const init = { method: "POST", headers: { "reprise-key": "n" + n } };
        const end = await fetch("${server.url}", init).catch((error) => error);
        const reason = end.reason ?? end.headers.get("reprise-reason");
        if (!end.ok) console.log(n, reason, (await fetch("${server.url}")).status), process.exit();
      }`;
    const limited = ['ulimit -f 400 && exec "$@"', "sh", process.execPath, "--input-type=module"];
    const { stdout, stderr } = await run("sh", ["-c", ...limited, "--eval", source], { cwd: ROOT });
    assert.equal(stdout.trim(), `${(await count(server)) - 1} store-failed 200`);
    assert.match(stderr, /the store could not/);
  });

  it("a user's own answers nonsense", async (t) => {
    t.mock.method(console, "error", () => {});
    const [store, server] = [{ ...memoryStore(), swap: () => [true] }, await script(SENT)];
    assert.equal(endOf(await say(realFetch({ store }), server, "k")), "exhausted store-failed");
    assert.equal(await count(server), 0);
  });
});
