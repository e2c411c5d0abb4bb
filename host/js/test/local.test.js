// Trouble on this side is not blamed on the server.

import assert from "node:assert/strict";
import { createServer as createTcpServer } from "node:net";
import { describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT, script } from "./support/fakes.js";
import {
  DISPATCHER,
  failureOf,
  launchModule,
  listen,
  post,
  quickFetch,
  realFetch,
  run,
  runModule,
  serve,
  until,
} from "./support/local.js";

const PRELUDE = `
  import { createFetch } from "reprise-retry";
  const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  const end = (calling) => calling.then(
    async (response) => (await response.text(), response.headers.get("reprise-outcome") ?? "ok"),
    (error) => error.outcome + " " + error.reason,
  );
  const POST = { method: "POST", body: "x" };`;

for (const host of ["127.0.0.1", "localhost"]) {
  it(`600 calls to ${host} with 100 descriptors all arrive, at the first attempt`, async (t) => {
    let count = 0;
    const url = await serve(t, (_, response) => setTimeout(() => response.end(`${++count}`), 100));
    const source = `${PRELUDE}
      const reasons = new Set();
      const fetch = createFetch({ retry: { attempts: 1 }, onEvent: ({ reason }) => reasons.add(reason) });
      const call = (_, i) => end(fetch("${url.replace("127.0.0.1", host)}/" + i, POST));
      const ends = new Set(await Promise.all(Array.from({ length: 600 }, call)));
      console.log(...ends, reasons.has("shortage"), reasons.has("outage"));`;
    const limited = ['ulimit -n 100 && exec "$@"', "sh", process.execPath, "--input-type=module"];
    const { stdout } = await run("sh", ["-c", ...limited, "--eval", source], { cwd: ROOT });
    assert.deepEqual([stdout.trim(), count], ["ok true false", 600]);
  });
}

it("the wait for a pooled connection is not the attempt's time", async () => {
  const server = await script({ status: 200, delayMs: 400 });
  const source = `${PRELUDE}
    new Response();
    const Agent = globalThis[${DISPATCHER}].constructor;
    const init = { ...POST, dispatcher: new Agent({ connections: 1 }) };
    const fetch = createFetch({ retry: { attempts: 1, attemptTimeoutMs: 1400 } });
    const call = (_, i) => end(fetch("${server.url}/" + i, init));
    console.log(...new Set(await Promise.all(Array.from({ length: 8 }, call))));`;
  assert.deepEqual([await runModule(source), (await server.requests()).length], ["ok", 8]);
});

describe("a reply that came in time is not a timeout", { concurrency: true }, () => {
  const inners = {
    "Node's fetch": "globalThis.fetch",
    "another fetch": "(url, init) => globalThis.fetch(url, init)",
  };
  for (const [name, inner] of Object.entries(inners)) {
    const client = `createFetch({ fetch: ${inner}, retry: { attemptTimeoutMs: 1500 } })`;

    it(`after SIGSTOP, with ${name}`, async (t) => {
      let child;
      const url = await serve(t, async (_, response) => {
        child.kill("SIGSTOP");
        await sleep(100);
        response.end();
        await sleep(2000);
        child.kill("SIGCONT");
      });
      child = launchModule(t, `${PRELUDE} console.log(await end(${client}("${url}", POST)));`);
      await child.exited;
      assert.deepEqual(child.lines, ["ok"]);
    });

    for (const afterMs of [0, 300]) {
      it(`when the loop is blocked ${afterMs} ms into a call, with ${name}`, async () => {
        const server = await script({ status: 200, delayMs: afterMs && 600 });
        const source = `${PRELUDE}
          const calling = end(${client}("${server.url}", POST));
          ${afterMs ? `setTimeout(block, ${afterMs}, 2500)` : "block(2500)"};
          console.log(await calling);`;
        assert.deepEqual([await runModule(source), (await server.requests()).length], ["ok", 1]);
      });
    }

    it(`nor is a send lost on a connection that closed during blocking work, with ${name}`, async (t) => {
      const url = await serve(t, ({ socket }, response) =>
        response.end(() => setTimeout(() => socket.destroy(), 200)),
      );
      const source = `${PRELUDE}
        const fetch = ${client};
        const ends = [];
        for (let i = 0; i < 4; i++) {
          ends.push(await end(fetch("${url}", POST)));
          await new Promise(setImmediate);
          block(600);
        }
        console.log(...new Set(ends));`;
      assert.equal(await runModule(source), "ok");
    });
  }
});

it("nor is a send lost when it was another call's handler that blocked", async (t) => {
  const held = [];
  const url = await serve(t, ({ socket, url }, response) => {
    const answer = () => response.end(() => setTimeout(() => socket.destroy(), 400));
    if (url === "/next") return answer();
    if (held.push(answer) === 3) for (const each of held) each();
    return undefined;
  });
  const source = `${PRELUDE}
    const fetch = createFetch();
    const call = (path) => end(fetch("${url}/" + path, POST));
    let left = 3;
    // The first handler leaves an idle connection, the second blocks, and the third sends.
    const handle = () => (--left === 1 ? block(1000) && "ok" : left === 0 ? call("next") : "ok");
    console.log(...new Set(await Promise.all([1, 2, 3].map((n) => call(n).then(handle)))));`;
  assert.equal(await runModule(source), "ok");
});

describe("a TLS handshake that fails has sent nothing", () => {
  const rows = {
    "a reset": (socket) => socket.resetAndDestroy(),
    "plain HTTP": (socket) => socket.end("HTTP/1.1 400 Bad Request\r\n\r\n"),
    "an alert": (socket) => socket.end(Buffer.from([21, 3, 3, 0, 2, 2, 80])),
  };
  for (const [name, answer] of Object.entries(rows)) {
    it(name, async (t) => {
      const server = createTcpServer((socket) => socket.once("data", () => answer(socket)));
      const error = await failureOf(quickFetch()(await listen(t, server, "https"), post({})));
      assert.deepEqual(
        [error.outcome, error.reason, error.attempts],
        ["exhausted", "handshake", 3],
      );
    });
  }

  it("silence, until the attempt's time is up or the caller gives up", async (t) => {
    const sockets = [];
    const server = createTcpServer((socket) => sockets.push(socket));
    const url = await listen(t, server, "https");
    t.after(() => sockets.map((socket) => socket.destroy()));
    const fetch = realFetch({ retry: { attempts: 1, attemptTimeoutMs: 300 } });
    assert.equal((await failureOf(fetch(url, post({})))).outcome, "exhausted");

    const controller = new AbortController();
    const failing = failureOf(realFetch()(url, post({}, { signal: controller.signal })));
    await until(() => sockets.length === 2);
    controller.abort();
    assert.equal((await failing).outcome, "exhausted");
  });
});
