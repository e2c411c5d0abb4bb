// Real bots behind a webhook whose updates are delivered again.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Bot, webhookCallback } from "grammy";
import { grammyOptions, keyByUpdate, withTelegraf } from "reprise-retry/presets";
import { Telegraf } from "telegraf";
import { TOKEN, world } from "./support/fakes.js";
import { post, serve, until } from "./support/local.js";
import { floodWait, update } from "./support/telegram.js";

const botInfo = { id: 123, is_bot: true, first_name: "Bot", username: "a_bot" };
const OPTIONS = { env: {}, isolated: true };
const texts = async (run) => (await run.ledger()).delivered.map(({ text }) => text);

/** Each gives an HTTP handler that fails after `timeoutMs`, as Telegram's patience does. */
const BOTS = {
  grammY(apiRoot, handle, { timeoutMs, hasKeys = true }) {
    const bot = new Bot(TOKEN, { botInfo, client: { ...grammyOptions(OPTIONS), apiRoot } });
    if (hasKeys) bot.use(keyByUpdate());
    bot.on("message", handle);
    return webhookCallback(bot, "http", { timeoutMilliseconds: timeoutMs });
  },
  Telegraf(apiRoot, handle, { timeoutMs }) {
    const options = { telegram: { apiRoot }, handlerTimeout: timeoutMs };
    const bot = withTelegraf(new Telegraf(TOKEN, options), OPTIONS);
    Object.assign(bot, { botInfo }).on("message", handle);
    bot.catch((error, { telegram }) => {
      telegram.response.statusCode = 500;
      throw error;
    });
    return bot.webhookCallback("/");
  },
};

/** Serves a bot, and gives a function that delivers an update and says if it was taken. */
async function webhook(t, callback) {
  const url = await serve(t, (request, response) =>
    callback(request, response).catch(
      () => response.writableEnded || response.writeHead(500).end(),
    ),
  );
  return async (id) => (await fetch(url, post(update(id)))).ok;
}

for (const [name, makeBot] of Object.entries(BOTS)) {
  describe(name, { concurrency: true }, () => {
    const twice = async (context) => {
      await context.reply("same");
      await context.reply("same");
    };

    it("posts each reply once through a flood wait", async (t) => {
      const run = await world({ refusals: [floodWait(3)] });
      const deliver = await webhook(t, makeBot(run.url, twice, { timeoutMs: 700 }));
      assert.equal(await deliver(1), false);
      await until(() => deliver(1));
      assert.deepEqual(await texts(run), ["same", "same"]);
      await until(() => deliver(2));
      assert.equal((await texts(run)).length, 4);
    });

    it("posts once through a lost reply", async (t) => {
      const run = await world({ faults: { script: ["reset-after"] } });
      const deliver = await webhook(
        t,
        makeBot(run.url, (context) => context.reply("once"), {}),
      );
      assert.deepEqual([await deliver(1), await deliver(1)], [false, false]);
      assert.deepEqual(await texts(run), ["once"]);
    });

    it("tells chats apart, in whatever order a second run writes to them", async (t) => {
      const [run, chats] = [await world(), [1, 2, 3]];
      const broadcast = async ({ api, telegram }) => {
        for (const chat of chats.reverse()) await (api ?? telegram).sendMessage(chat, `to ${chat}`);
      };
      const deliver = await webhook(t, makeBot(run.url, broadcast, {}));
      assert.deepEqual([await deliver(1), await deliver(1)], [true, true]);
      assert.deepEqual(await texts(run), ["to 3", "to 2", "to 1"]);
    });
  });
}

it("grammyOptions alone posts once through a flood wait that outlasts the webhook", async (t) => {
  const run = await world({ refusals: [floodWait(11)] });
  const reply = (context) => context.reply("once");
  const deliver = await webhook(t, BOTS.grammY(run.url, reply, { hasKeys: false }));
  await until(() => sleep(500).then(() => deliver(1)));
  await sleep(1500);
  assert.deepEqual([await texts(run), (await run.requests()).length], [["once"], 2]);
});

it("work that outlives its handler, and an edit to another text, are not taken for repeats", async (t) => {
  const [run, afterwards] = [await world(), []];
  const handle = async (context) => {
    await context.api.editMessageText(1, 1, `run ${afterwards.length}`);
    afterwards.push(sleep(100).then(() => context.reply("later")));
  };
  const deliver = await webhook(t, BOTS.grammY(run.url, handle, {}));
  for (const index of [0, 1]) await deliver(1).then(() => afterwards[index]);
  const sent = (await run.requests()).map(({ fields }) => fields.text);
  assert.deepEqual(sent, ["run 0", "later", "run 1", "later"]);
});
