import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { control, play, start } from "./support/fakes.js";

const names = await control("GET", "/cases");

// A listener for events takes a call off the shortcuts.
for (const isListening of [true, false]) {
  describe(`every case, ${isListening ? "with" : "without"} onEvent`, { concurrency: 16 }, () => {
    for (const [index, name] of names.entries()) {
      it(name, async () => {
        const { problems, left } = await play(await start(`/cases/${index}`), { isListening });
        assert.deepEqual({ problems, left }, { problems: [], left: 0 });
      });
    }
  });
}
