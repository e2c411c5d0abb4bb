import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { control, play, start } from "./support/fakes.js";

/** Whether a case counts on a reply's coming in time, which a busy machine cannot promise. */
const isRace = ({ calls, config, env }) =>
  calls.length > 1 || /deadline|timeout/i.test(JSON.stringify([config, env, calls[0].headers]));

/** Plays a case. A race gets three tries; on the virtual clock, it must pass at the first. */
async function playCase(index, isListening, tries = 3) {
  const run = await start(`/cases/${index}`);
  const { problems, left } = await play(run, { isListening });
  const isLost = problems.length > 0 && left === 0 && isRace(run) && tries > 1;
  return isLost ? playCase(index, isListening, tries - 1) : { problems, left };
}

const cases = await control("GET", "/cases?clock=real");

// A listener for events takes a call off the shortcuts.
for (const isListening of [true, false]) {
  describe(`every case that sockets can play, ${isListening ? "with" : "without"} onEvent`, {
    concurrency: 20,
  }, () => {
    for (const { index, name } of cases) {
      it(name, async () => {
        assert.deepEqual(await playCase(index, isListening), { problems: [], left: 0 });
      });
    }
  });
}
