// Calls that every runtime makes. Each gives what the test compares.

import { createFetch } from "reprise-retry";

const sleep = (ms, value) => new Promise((resolve) => setTimeout(() => resolve(value), ms));

/** A store of a user's own, which answers late. */
export function memoryStore() {
  const [records, entries] = [new Map(), new Map()];
  return {
    swap: async (swaps) => {
      await sleep(2);
      return swaps.map(({ key, expected, value, expires }) => {
        const record = records.get(key);
        const was = record?.expires > Date.now() ? record.value : undefined;
        if (value !== undefined && was === expected) records.set(key, { value, expires });
        return was;
      });
    },
    put: (list) => list.map((entry) => entries.set(entry.key, entry)),
    read: () => sleep(20, [...entries.values()]),
  };
}

const fetch = createFetch({ env: {}, retry: { minDelayMs: 10 } });
const store = memoryStore();
/** Two engines with one store, as two isolates would have. */
const keyed = [1, 2].map(() => createFetch({ env: {}, isolated: true, store }));

const post = (json) => ({
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify(json),
});

/** Makes each call in turn, and gives their outcomes and bodies. */
export async function callAll(calls, client = fetch) {
  const ends = [];
  for (const { url, method, json, key, engine } of calls) {
    const init = json ? post(json) : { method };
    if (key) init.headers["reprise-key"] = key;
    try {
      const response = await (keyed[engine] ?? client)(url, init);
      ends.push([response.headers.get("reprise-outcome") ?? "ok", await response.text()]);
    } catch (error) {
      ends.push([error.outcome, error.reason]);
    }
    // A connection goes back to its pool a moment after its response.
    await sleep(30);
  }
  return ends;
}

/** As a worker, it makes the calls that it is sent. With `?drop`, it answers without waiting. */
export default {
  async fetch(request) {
    const calling = callAll(await request.json());
    if (!request.url.endsWith("?drop")) return Response.json(await calling);
    await sleep(200);
    return Response.json([]);
  },
};
