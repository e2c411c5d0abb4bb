import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { it } from "node:test";
import { chromium } from "playwright-core";
import { ROOT, script, TOKEN, world } from "./support/fakes.js";
import { serve } from "./support/local.js";

const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);

/** A page that has the package, straight from its files, as `reprise`. */
async function openPage(t) {
  const origin = await serve(t, ({ url }, response) => {
    const file = join(ROOT, "host/js/dist", url);
    if (url.endsWith(".js") && existsSync(file)) {
      response.writeHead(200, { "content-type": "text/javascript" }).end(readFileSync(file));
    } else {
      response.writeHead(200, { "content-type": "text/html" }).end("<title>reprise</title>");
    }
  });
  assert.ok(executablePath, "install chromium, or set CHROMIUM to its path");
  const browser = await chromium.launch({ executablePath });
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(origin);
  await page.evaluate(async () => {
    globalThis.reprise = await import("/index.js");
  });
  return page;
}

it("in Chromium", async (t) => {
  const page = await openPage(t);

  /** Makes a call from the page, and says how it ended. */
  const call = (options, url, { form, ...init } = {}) =>
    page.evaluate(
      async ([options, url, init, form]) => {
        if (form) {
          init.body = new FormData();
          for (const [name, value] of Object.entries(form)) init.body.append(name, value);
          init.body.append("document", new Blob([new Uint8Array(100_000)]), "a.bin");
        }
        try {
          const { status, headers, redirected } = await reprise.createFetch(options)(url, init);
          return { status, redirected, attempts: Number(headers.get("reprise-attempts") ?? 1) };
        } catch ({ outcome, reason, attempts }) {
          return { outcome, reason, attempts };
        }
      },
      [options, url, init, form],
    );

  await t.test("a config in code is obeyed", async () => {
    const run = await script({ status: 503 });
    const config = { providers: { http: { retry: { attempts: 4, minDelayMs: 10 } } } };
    assert.deepEqual(await call({ config }, run.url), {
      status: 503,
      redirected: false,
      attempts: 4,
    });
    assert.equal((await run.requests()).length, 4);
  });

  await t.test("a hint is sat out", async () => {
    const run = await script({ status: 429, headers: { "retry-after": "1" } }, { status: 204 });
    assert.equal((await call({}, run.url)).status, 204);
    const [first, second] = await run.requests();
    assert.ok(second.atMs - first.atMs >= 1000);
  });

  await t.test("an upload with broken markup arrives as plain text", async () => {
    const run = await world();
    const form = { chat_id: 1, caption: "<b>é", parse_mode: "HTML" };
    await call({}, `${run.url}/bot${TOKEN}/sendDocument`, { method: "POST", form });
    const [{ text, fields }] = (await run.ledger()).delivered;
    assert.deepEqual([text, fields.document], ["é", 100_000]);
  });

  await t.test("a Discord message whose reply is lost is posted once", async () => {
    const run = await world({ faults: { script: ["reset-after"] } });
    const headers = { "content-type": "application/json", authorization: "Bot x" };
    const init = { method: "POST", headers, body: '{"content":"hello"}' };
    const url = `${run.url}/api/v10/channels/1/messages`;
    assert.equal((await call({ provider: "discord" }, url, init)).status, 200);
    assert.equal((await run.ledger()).delivered.length, 1);
  });

  await t.test("an error with no cause is not taken for unsent", async () => {
    const { url } = await script({ fault: "refuse" });
    const ended = await call({}, url, { method: "POST", body: "x" });
    assert.deepEqual(ended, { outcome: "unknown", reason: "reset", attempts: 1 });
  });

  await t.test("a failure behind a redirect is not resent", async () => {
    const run = await script({ status: 303, headers: { location: "/next" } }, { status: 429 });
    const ended = await call({}, run.url, { method: "POST", body: "x" });
    assert.deepEqual(ended, { status: 429, redirected: true, attempts: 1 });
  });

  await t.test("relative URLs and opaque responses work", async () => {
    const { url } = await script({ status: 200 });
    assert.equal((await call({}, "/page")).status, 200);
    assert.equal((await call({}, url, { mode: "no-cors" })).status, 0);
  });

  await t.test("an abort ends a wait", async () => {
    const { url } = await script({ status: 429, headers: { "retry-after": "50" } });
    const name = await page.evaluate((url) => {
      const controller = new AbortController();
      const fetch = reprise.createFetch({ onEvent: () => setTimeout(() => controller.abort()) });
      return fetch(url, { signal: controller.signal }).catch((error) => error.name);
    }, url);
    assert.equal(name, "AbortError");
  });
});
