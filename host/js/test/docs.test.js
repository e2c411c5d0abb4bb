// The snippets in the docs, and the guides' programs.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { ROOT, script, TOKEN, world } from "./support/fakes.js";
import { launch, post, project, run, runModule, until } from "./support/local.js";
import { SDKS, streaming } from "./support/models.js";
import { floodWait, update } from "./support/telegram.js";

const read = (page) => readFileSync(join(ROOT, page), "utf8");
const pages = readdirSync(join(ROOT, "docs"), { recursive: true }).map((name) => `docs/${name}`);
const snippets = ["README.md", ...pages]
  .filter((page) => page.endsWith(".md"))
  .flatMap((page) => {
    const blocks = [...read(page).matchAll(/^```(?:js|javascript)\n(.*?)^```/gms)];
    return blocks.map(([, source], index) => ({ name: `${page}, ${index + 1}`, source }));
  });

/** Node's flags for sending every request to a fake: the one for its host, or else `rest`. */
function divert(rest, byHost = {}) {
  const source = `
    const send = globalThis.fetch;
    globalThis.fetch = async (input, init) => {
      const request = new Request(input, init);
      const { hostname, pathname } = new URL(request.url);
      const origin = ${JSON.stringify(byHost)}[hostname] ?? "${rest}";
      const { method, headers } = request;
      const body = request.body && (await request.arrayBuffer());
      return send(origin + pathname, { method, headers, body, signal: init?.signal });
    };`;
  return ["--import", `data:text/javascript,${encodeURIComponent(source)}`];
}

/** A made-up value for each variable that `source` names, and for those that the SDKs read. */
function variablesFor(source) {
  const named = [...source.matchAll(/(?:process\.env\.|keyEnv: ")(\w+)/g)].map(([, name]) => name);
  return Object.fromEntries(
    [...named, "OPENAI_API_KEY", "ANTHROPIC_API_KEY"].map((name) => [name, TOKEN]),
  );
}

it("the docs have snippets", () => assert.ok(snippets.length > 0));

describe("every snippet in the docs runs", { concurrency: 2 }, () => {
  for (const { name, source } of snippets) {
    it(name, async (t) => {
      const candidates = [{ content: { parts: [{ text: "Hello" }] }, finishReason: "STOP" }];
      const { url } = await script({ status: 200, json: { ok: true, candidates } });
      const others = ["example.com", "slack.com", "generativelanguage.googleapis.com"];
      const flags = divert(
        (await world()).url,
        Object.fromEntries(others.map((host) => [host, url])),
      );
      await assert.doesNotReject(
        runModule(source, { flags, cwd: project(t), env: variablesFor(source) }),
      );
    });
  }
});

/** A folder with the files that a guide tells its reader to save. */
function follow(t, guide) {
  const folder = project(t);
  for (const [, name, text] of read(guide).matchAll(/^```\w+ title="(.+?)"\n(.*?)^```/gms)) {
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

describe("the guide to a chat bot", { concurrency: true }, () => {
  async function startBot(t, cwd, telegram) {
    const env = { BOT_TOKEN: TOKEN, WEBHOOK_SECRET: "secret", PORT: "0" };
    const bot = launch(t, process.execPath, [...divert(telegram.url), "bot.mjs"], { cwd, env });
    const port = (await until(() => bot.lines.find((line) => /^listening/.test(line)))).split(
      " ",
    )[2];
    const init = post(update(1));
    init.headers["x-telegram-bot-api-secret-token"] = "secret";
    return Object.assign(bot, { deliver: () => fetch(`http://127.0.0.1:${port}`, init) });
  }
  const texts = async (telegram) => (await telegram.ledger()).delivered.map(({ text }) => text);

  it("answers once through a flood wait, a shutdown and a redelivery", async (t) => {
    const [cwd, telegram] = [
      follow(t, "docs/guides/chat-bot.md"),
      await world({ refusals: [floodWait(2)] }),
    ];
    const first = await startBot(t, cwd, telegram);
    const copies = Promise.allSettled([first.deliver(), first.deliver()]);
    await until(() => first.lines.some((line) => /throttled/.test(line)));
    first.kill("SIGTERM");
    assert.deepEqual(await first.exited, [0, null]);
    await copies;
    assert.deepEqual(await texts(telegram), ["Got it.", "You said: hi"]);
    assert.equal((await (await startBot(t, cwd, telegram)).deliver()).status, 200);
    assert.equal((await texts(telegram)).length, 2);
  });

  it("logs a reply whose fate is unknown, and takes the update", async (t) => {
    const telegram = await world({ faults: { once: { "Got it.": "reset-after" } } });
    const bot = await startBot(t, follow(t, "docs/guides/chat-bot.md"), telegram);
    assert.deepEqual([(await bot.deliver()).status, (await bot.deliver()).status], [200, 200]);
    await until(() => bot.lines.some((line) => /gave up: reprise: outcome unknown/.test(line)));
    assert.deepEqual(await texts(telegram), ["Got it."]);
  });
});

describe("the guide to a streaming agent", { concurrency: true }, () => {
  const { opening, content, error } = SDKS.OpenAI;
  async function ask(t, reply) {
    const [openai, azure] = [await script(reply), await world()];
    const args = [...divert(azure.url, { "api.openai.com": openai.url }), "agent.mjs", "Why?"];
    const options = {
      cwd: follow(t, "docs/guides/streaming-agent.md"),
      env: { OPENAI_API_KEY: TOKEN, AZURE_KEY: "azure" },
    };
    const {
      stdout,
      stderr,
      code = 0,
    } = await run(process.execPath, args, options).catch((failed) => failed);
    return [code, stdout, stderr, (await azure.requests()).map(({ fields }) => fields.model)];
  }

  it("prints one answer when the first target's stream fails before its content", async (t) => {
    const log = "[openai failed: stream-error]\n[answered by azure]\n";
    assert.deepEqual(await ask(t, streaming([opening, error])), [
      0,
      "Hello from reprise",
      log,
      ["big-eu"],
    ]);
  });

  it("does not take half an answer for a whole one", async (t) => {
    const log = "[no whole answer: truncated]\n";
    assert.deepEqual(await ask(t, streaming([opening, content("Half")])), [1, "Half", log, []]);
  });
});
