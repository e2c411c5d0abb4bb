// Calls that every runtime makes. Each gives what the test compares.

import { createFetch } from "reprise-retry";

const fetch = createFetch({ env: {}, retry: { minDelayMs: 10 } });

const post = (json) => ({
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify(json),
});

/** Makes each call in turn, and gives their outcomes and bodies. */
export async function callAll(calls, client = fetch) {
  const ends = [];
  for (const { url, method, json } of calls) {
    try {
      const response = await client(
        url,
        json ? { ...post(json), method: method ?? "POST" } : { method },
      );
      ends.push([response.headers.get("reprise-outcome") ?? "ok", await response.text()]);
    } catch (error) {
      ends.push([error.outcome, error.reason]);
    }
    // A connection goes back to its pool a moment after its response.
    await new Promise((resolve) => setTimeout(resolve, 30));
  }
  return ends;
}

/** As a worker, it makes the calls that it is sent. With `?drop`, it answers without waiting. */
export default {
  async fetch(request) {
    const calling = callAll(await request.json());
    if (!request.url.endsWith("?drop")) return Response.json(await calling);
    await new Promise((resolve) => setTimeout(resolve, 200));
    return Response.json([]);
  },
};
