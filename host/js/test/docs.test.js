import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { ROOT, TOKEN, world } from "./support/fakes.js";
import { runModule } from "./support/local.js";

const pages = ["README.md", ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`)];
const snippets = pages
  .filter((page) => page.endsWith(".md") && existsSync(join(ROOT, page)))
  .flatMap((page) => {
    const blocks = readFileSync(join(ROOT, page), "utf8").matchAll(
      /^```(?:js|javascript)\n(.*?)^```/gms,
    );
    return [...blocks].map(([, source], index) => ({ name: `${page}, ${index + 1}`, source }));
  });

/** Sends every request to the fakes, whatever its host. */
const prelude = (base) => `
  const send = globalThis.fetch;
  globalThis.fetch = (url, init) => send("${base}" + new URL(url).pathname, init);`;

const env = {
  BOT_TOKEN: TOKEN,
  DISCORD_TOKEN: TOKEN,
  OPENAI_API_KEY: TOKEN,
  ANTHROPIC_API_KEY: TOKEN,
};

it("the docs have snippets", () => assert.ok(snippets.length > 0));

describe("every snippet in the docs runs", { concurrency: 2 }, () => {
  for (const { name, source } of snippets) {
    it(name, async () => {
      const flags = [
        "--import",
        `data:text/javascript,${encodeURIComponent(prelude((await world()).url))}`,
      ];
      await assert.doesNotReject(runModule(source, { flags, env }));
    });
  }
});
