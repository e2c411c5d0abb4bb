import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { control, play, start } from "./support/fakes.js";

const cases = await control("GET", "/cases?clock=real");

// A listener for events takes a call off the shortcuts.
for (const isListening of [true, false]) {
  describe(`every case that sockets can play, ${isListening ? "with" : "without"} onEvent`, {
    concurrency: 20,
  }, () => {
    for (const { index, name } of cases) {
      it(name, async () => {
        const { problems, left } = await play(await start(`/cases/${index}`), { isListening });
        assert.deepEqual({ problems, left }, { problems: [], left: 0 });
      });
    }
  });
}
