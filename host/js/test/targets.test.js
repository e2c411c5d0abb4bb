// How well failover and hedging do under load, through the real SDKs, on a virtual clock.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { VirtualClock } from "reprise-retry/testing";
import { prompt, SDKS } from "./support/models.js";

const HEALTHY_MS = 500;
const percentile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
const refusal = (status, code, headers) =>
  Response.json({ error: { type: code, code } }, { status, headers });

for (const [name, sdk] of Object.entries(SDKS)) {
  /**
   * Makes `count` calls, `gapMs` apart, to targets at these hosts. `serve` may refuse a request, or
   * say how long it takes. Gives how long each call took, and when each host got its requests.
   */
  async function play({ hosts, group, priority, count, gapMs, serve }) {
    const clock = new VirtualClock(0);
    const seen = Object.fromEntries(hosts.map((host) => [host, []]));
    async function fetch(url, { signal }) {
      const host = new URL(url).hostname;
      seen[host].push(clock.now());
      const answer = serve(host, clock.now()) ?? HEALTHY_MS;
      await clock.sleep(answer instanceof Response ? 20 : answer, signal);
      return answer instanceof Response ? answer : Response.json(sdk.whole(host));
    }
    const targets = hosts.map((host) => ({
      name: host,
      baseUrl: `https://${host}/v1`,
      key: host,
      priority,
    }));
    delete targets[0].key;
    const config = { failover: [{ baseUrl: `https://${hosts[0]}/v1`, targets, ...group }] };
    const client = sdk.connect(
      `https://${hosts[0]}`,
      sdk.preset({ env: {}, clock, seed: 1n, config, fetch }),
    );
    const calls = [];
    for (let call = 0; call < count; call += 1) {
      const [started, messages] = [clock.now(), [{ role: "user", content: `question ${call}` }]];
      calls.push(client.create(prompt("m", { messages })).then(() => clock.now() - started));
      if (gapMs) await new Promise((ring) => clock.alarm(gapMs, ring, "wait"));
    }
    return { times: await Promise.all(calls), seen };
  }

  describe(`the ${name} SDK`, () => {
    const steady = { hosts: ["first", "second"], count: 200, gapMs: 100 };
    const troubles = [
      [
        "is throttled for an hour",
        () => refusal(429, "rate_limit_error", { "retry-after": "3600" }),
        3,
      ],
      [
        "always says to wait 45 s",
        () => refusal(429, "rate_limit_error", { "retry-after": "45" }),
        3,
      ],
      [
        "is out of quota",
        () =>
          name === "OpenAI" ? refusal(429, "insufficient_quota") : refusal(402, "billing_error"),
        30,
      ],
      ["is down", () => refusal(503, "api_error"), 30],
      ["refuses its key", () => refusal(401, "authentication_error"), 30],
    ];
    for (const [trouble, refuse, most] of troubles) {
      it(`is hardly slowed when the first target ${trouble}`, async () => {
        const { times, seen } = await play({
          ...steady,
          serve: (host) => (host === "first" ? refuse() : undefined),
        });
        assert.ok(percentile(times, 0.95) <= HEALTHY_MS * 1.2, `${percentile(times, 0.95)} ms`);
        assert.ok(seen.first.length <= most, `${seen.first.length} requests`);
      });
    }

    it("is back on the first target within 15 s of its recovery", async () => {
      const serve = (host, now) =>
        host === "first" && now < 20_000 ? refusal(503, "api_error") : undefined;
      const { seen } = await play({ ...steady, count: 400, serve });
      assert.ok(seen.second.at(-1) < 35_000, `${seen.second.at(-1)} ms`);
    });

    it("uses all that three keys with unstated limits allow", async () => {
      const perSecond = { a: 2, b: 5, c: 8 };
      const buckets = Object.fromEntries(
        Object.entries(perSecond).map(([host, left]) => [host, { left, at: 0 }]),
      );
      function serve(host, now) {
        const [bucket, rate] = [buckets[host], perSecond[host]];
        bucket.left = Math.min(rate, bucket.left + ((now - bucket.at) * rate) / 1000);
        bucket.at = now;
        if (bucket.left < 1) return refusal(429, "rate_limit_error");
        bucket.left -= 1;
        return undefined;
      }
      const { times } = await play({
        hosts: Object.keys(perSecond),
        priority: 1,
        count: 1800,
        serve,
      });
      assert.ok(Math.max(...times) <= (1800 / 15) * 1000 * 1.05, `${Math.max(...times)} ms`);
    });

    it("has its slowest replies cut short by hedges, for a tenth more requests", async () => {
      let requests = 0;
      const serve = () =>
        ++requests % 50 === 0 ? HEALTHY_MS * 20 : HEALTHY_MS - (requests % 7) * 10;
      const { times } = await play({
        ...steady,
        count: 1000,
        group: { hedgeAfterMs: "auto" },
        serve,
      });
      assert.ok(
        percentile(times, 0.99) <= 3 * percentile(times, 0.5),
        `${percentile(times, 0.99)} ms`,
      );
      assert.ok(requests <= 1100, `${requests} requests`);
    });
  });
}
