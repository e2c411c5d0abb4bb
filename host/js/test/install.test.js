import assert from "node:assert/strict";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { ROOT, script } from "./support/fakes.js";
import { run, runModule, scratch } from "./support/local.js";

/** Each gives what to pass to `npm install`. */
const SOURCES = {
  async tarball(folder) {
    const { stdout } = await run("npm", ["pack", "--pack-destination", folder], { cwd: ROOT });
    return join(folder, stdout.trim());
  },
  // A repository of its own, so that what is tested is the working tree.
  async "git URL"(folder) {
    const cwd = join(folder, "repository");
    for (const path of ["package.json", "package-lock.json", ".gitignore", "host/js"]) {
      cpSync(join(ROOT, path), join(cwd, path), { recursive: true });
    }
    const author = ["-c", "user.name=test", "-c", "user.email=test@localhost"];
    for (const args of [
      ["init"],
      ["add", "."],
      [...author, "commit", "--no-verify", "-m", "Test"],
    ]) {
      await run("git", args, { cwd });
    }
    return `git+file://${cwd}`;
  },
};

describe("the package works with no build and no network, from a", { concurrency: true }, () => {
  for (const [name, prepare] of Object.entries(SOURCES)) {
    it(name, async (t) => {
      const folder = scratch(t);
      const cwd = join(folder, "app");
      mkdirSync(cwd);
      writeFileSync(join(cwd, "package.json"), "{}");
      await run("npm", ["install", "--offline", "--no-audit", await prepare(folder)], { cwd });
      const { url } = await script({ status: 503 }, { status: 200 });
      const source = `
        import { createFetch } from "reprise-retry";
        import "reprise-retry/policy";
        import "reprise-retry/presets";
        import { VirtualClock } from "reprise-retry/testing";
        console.log((await createFetch({ clock: new VirtualClock() })("${url}")).status);`;
      assert.equal(await runModule(source, { cwd }), "200");
    });
  }
});

it("the presets fit the libraries' own types", async () => {
  const flags = "--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node";
  const args = [...flags.split(" "), "host/js/test/support/consumer.ts"];
  await assert.doesNotReject(run("node_modules/.bin/tsc", args, { cwd: ROOT }));
});
