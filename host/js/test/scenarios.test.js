import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { control, play, start } from "./support/fakes.js";

const scenarios = await control("GET", "/scenarios");

describe("every scenario keeps the promises", { concurrency: 7 }, () => {
  for (const { name } of scenarios) {
    it(name, async () => {
      const { problems, left } = await play(await start(`/scenarios/${name}`));
      assert.deepEqual({ problems, left }, { problems: [], left: 0 });
    });
  }
});
