// Bun, Deno and workerd.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, it } from "node:test";
import { buildSync } from "esbuild";
import { ROOT, script, TOKEN, world } from "./support/fakes.js";
import { launch, listen, post, run, scratch, until } from "./support/local.js";
import { prompt, SDKS, streaming } from "./support/models.js";

const tool = (name) => join(ROOT, "node_modules/.bin", name);
const PORTABLE = join(ROOT, "host/js/test/support/portable.js");
const SENT = { status: 200, json: { ok: true } };
const say = ({ url }, text) => ({
  url: `${url}/bot${TOKEN}/sendMessage`,
  json: { chat_id: 1, text },
});

/** Runs `callAll` in a process of a runtime, with a client made from `options` if there are any. */
const viaProcess = (name, flags) => async (t) => async (calls, options) => {
  const source = `
    import { createFetch } from "${join(ROOT, "host/js/dist/index.js")}";
    import { callAll } from "${PORTABLE}";
    const client = ${options ? `createFetch(${JSON.stringify(options)})` : undefined};
    console.log(JSON.stringify(await callAll(${JSON.stringify(calls)}, client)));`;
  // Neither is to look for updates or report crashes.
  const env = {
    PATH: process.env.PATH,
    HOME: scratch(t),
    DENO_NO_UPDATE_CHECK: "1",
    DO_NOT_TRACK: "1",
  };
  return JSON.parse((await run(tool(name), [...flags, source], { cwd: ROOT, env })).stdout);
};

/** Starts workerd, which can reach only this machine, and has it make the calls. */
async function viaWorker(t) {
  const folder = scratch(t);
  buildSync({
    entryPoints: [PORTABLE],
    bundle: true,
    logLevel: "error",
    format: "esm",
    outfile: join(folder, "worker.js"),
  });
  const socket = createServer();
  const url = await listen(t, socket);
  await new Promise((closed) => socket.close(closed));
  const config = `
    using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [
        (name = "main", worker = (
          modules = [(name = "worker.js", esModule = embed "worker.js")],
          compatibilityDate = "2025-06-01",
        )),
        (name = "internet", network = (allow = ["local"])),
      ],
      sockets = [(name = "http", address = "${new URL(url).host}", http = (), service = "main")],
    );`;
  writeFileSync(join(folder, "config.capnp"), config);
  launch(t, tool("workerd"), ["serve", join(folder, "config.capnp")]);
  const call = async (calls, query = "") => (await fetch(`${url}/${query}`, post(calls))).json();
  await until(() => call([]).catch(() => false));
  return call;
}

const RUNTIMES = {
  Bun: viaProcess("bun", ["--no-install", "--eval"]),
  Deno: viaProcess("deno", ["eval", "--no-remote", "--no-lock"]),
  workerd: viaWorker,
};

for (const [name, start] of Object.entries(RUNTIMES)) {
  describe(name, () => {
    it("retries, edits and watches", async (t) => {
      const { content, ending } = SDKS.OpenAI;
      const telegram = await world({ faults: { script: ["unavailable"] } });
      const model = await script(
        streaming([]),
        streaming([content("a"), ending]),
        streaming([content("a")]),
      );
      const markup = say(telegram, "<b>é");
      markup.json.parse_mode = "HTML";
      const stream = {
        url: `${model.url}/v1/chat/completions`,
        json: prompt("m", { stream: true }),
      };
      const [[outcome], ...streams] = await (await start(t))([markup, stream, stream]);
      assert.deepEqual(
        [outcome, (await telegram.ledger()).delivered.map(({ text }) => text)],
        ["ok", ["é"]],
      );
      assert.deepEqual(streams, [
        ["ok", content("a") + ending],
        ["exhausted", "truncated"],
      ]);
    });

    it("does not send twice when a reused connection closes", async (t) => {
      const callAll = await start(t);
      const sends = [
        (server) => say(server, "hello"),
        ({ url }) => ({ url: `${url}/orders`, method: "POST" }),
        ({ url }) => ({ url: `${url}/bot${TOKEN}/sendMessage?chat_id=1&text=hello` }),
      ];
      // workerd cannot be kept from resending a GET.
      for (const send of name === "workerd" ? sends.slice(0, 2) : sends) {
        const server = await script(SENT, { fault: "reset" }, SENT);
        const [, [outcome]] = await callAll([{ url: server.url }, send(server)]);
        assert.deepEqual([outcome, (await server.requests()).length], ["unknown", 2], `${send}`);
      }
    });

    if (name === "workerd") return;

    it("knows that a refused connection sent nothing", async (t) => {
      const calls = [say(await script({ fault: "refuse" }), "hello")];
      assert.deepEqual(await (await start(t))(calls), [["exhausted", "connect"]]);
    });

    it("keeps a hold in a store", async (t) => {
      const server = await script({ status: 429, headers: { "retry-after": "3600" } });
      const [callAll, options] = [await start(t), { store: join(scratch(t), "reprise.db") }];
      for (const _ of [1, 2])
        assert.equal((await callAll([{ url: server.url }], options))[0][0], "deferred");
      assert.equal((await server.requests()).length, 1);
    });
  });
}

describe("on workerd, a chat is not left stuck", () => {
  it("by requests that overlap", async (t) => {
    const [callAll, server] = [await viaWorker(t), await script({ ...SENT, delayMs: 300 })];
    const ends = await Promise.all([..."abcd"].map((text) => callAll([say(server, text)])));
    assert.deepEqual(ends.flat(), Array(4).fill(["ok", '{"ok":true}']));
  });

  it("by a request that ends while its call is under way", async (t) => {
    const [callAll, server] = [await viaWorker(t), await script({ fault: "stall" }, SENT)];
    await callAll([say(server, "dropped")], "?drop");
    assert.deepEqual(await callAll([say(server, "next")]), [["ok", '{"ok":true}']]);
  });
});

it("on workerd, a store of the user's own serves overlapping requests and engines", async (t) => {
  const [callAll, server] = [await viaWorker(t), await script({ ...SENT, delayMs: 4000 }, SENT)];
  const keyed = (key, engine) => callAll([{ ...say(server, key), key, engine }]);
  const ends = await Promise.all([keyed("a", 0), keyed("a", 0), keyed("a", 1), keyed("a", 1)]);
  ends.push(await keyed("b", 1), await keyed("b", 0));
  assert.deepEqual(ends.flat(), Array(6).fill(["ok", '{"ok":true}']));
  assert.equal((await server.requests()).length, 2);
});
