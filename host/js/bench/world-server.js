// One of the simulator's worlds as a `fetch` function. The fields are those of its `world.rs`.

const COMPLETION = { choices: [{ message: { content: "Hi" }, finish_reason: "stop" }] };
const SUCCESS = { OpenAi: COMPLETION, Anthropic: { type: "message" }, Telegram: { ok: true } };
const UNITS = {
  Requests: "requests",
  Tokens: "tokens",
  InputTokens: "input-tokens",
  OutputTokens: "output-tokens",
};

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const event = (choice) => Buffer.from(`data: ${JSON.stringify({ choices: [choice] })}\n\n`);

export class WorldServer {
  failed = 0;
  #world;
  #started = performance.now();
  /** A bucket's level and when that was, and when each request was accepted. */
  #level = [Infinity, 0];
  #accepted = [];
  #brokenUntil = 0;
  #atWork = 0;
  #backlog = [];
  #luckSpent;

  constructor(world) {
    this.#world = world;
    this.#luckSpent = world.jobs.map(() => 0);
  }

  get now() {
    return performance.now() - this.#started;
  }

  fetch = async (_url, init) => {
    const { jobs, api, streams } = this.#world;
    const index = Number(new Headers(init.headers).get("x-job"));
    const refusal = this.#refusal(index);
    if (refusal) return this.#refuse(jobs[index], refusal);

    this.#level[0] -= jobs[index].charge;
    this.#accepted.push(this.now);
    const headers = this.#headers();
    const work = this.#work(jobs[index]);
    if (streams) return this.#stream(work);
    const status = await work;
    if (status !== 200) this.failed++;
    return this.#respond(status, api === "Anthropic" ? this.#headers() : headers);
  };

  #acceptedSince(time) {
    return this.#accepted.length - 1 - this.#accepted.findLastIndex((at) => at < time);
  }

  /** What is left of the limit, and how long until `charge` fits. */
  #room(charge) {
    const [{ shape, changes }, now] = [this.#world.limit, this.now];
    const fit = (left, wait) => ({ left, wait: left + 1e-9 >= charge ? 0 : wait });
    if (shape.Bucket) {
      const factor = changes.findLast(([from]) => from <= now)?.[1] ?? 1;
      const rate = (shape.Bucket.per_second / 1e3) * factor;
      const left = Math.min(shape.Bucket.depth, this.#level[0] + rate * (now - this.#level[1]));
      this.#level = [left, now];
      return fit(left, (charge - left) / rate);
    }
    const { amount, span, phase } = shape.Fixed ?? shape.Sliding;
    const age = shape.Fixed ? (now + phase) % span : span - 2e-6;
    const used = this.#acceptedSince(now - age - 1e-6);
    return fit(amount - used, shape.Fixed ? span - age : this.#accepted.at(-used) + span - now);
  }

  #headers() {
    const { limit, api } = this.#world;
    if (!limit?.headers) return {};
    const [unit, left] = [UNITS[limit.headers], Math.max(0, this.#room(0).left)];
    if (limit.shape.Fixed) {
      const reset = Math.ceil((Date.now() + this.#room(Infinity).wait) / 1e3);
      const stated = { limit: limit.shape.Fixed.amount, remaining: left, reset };
      return named(stated, (part) => `x-ratelimit-${part}`);
    }
    const { per_second: rate, depth } = limit.shape.Bucket;
    const [most, fullIn] = [Math.round(rate * 60), Math.ceil(((depth - left) / rate) * 1e3)];
    if (api === "Anthropic") {
      const reset = new Date(Math.ceil((Date.now() + fullIn) / 1e3) * 1e3).toISOString();
      const stated = { limit: most, remaining: Math.round(left / 1e3) * 1e3, reset };
      return named(stated, (part) => `anthropic-ratelimit-${unit}-${part}`);
    }
    const stated = { limit: most, remaining: Math.floor(left), reset: `${fullIn}ms` };
    return named(stated, (part) => `x-ratelimit-${part}-${unit}`);
  }

  #refusal(index) {
    const [world, now] = [this.#world, this.now];
    const { outage, limit, status } = world;
    const inSeconds = (wait) => ({ "retry-after": Math.ceil(wait / 1e3) });
    if (outage && now >= outage.from && now < outage.until) {
      const headers = outage.status === 429 ? inSeconds(outage.until - now) : {};
      return { status: outage.status, headers };
    }
    if (now < this.#brokenUntil) return { status: 503 };
    if (world.breaks_at && this.#acceptedSince(now - 1e3 + 1e-6) >= world.breaks_at) {
      this.#brokenUntil = now + 5e3;
      return { status: 503 };
    }
    if (this.#atWork >= (world.most_in_flight ?? Infinity)) return { status };
    const wait = limit ? this.#room(world.jobs[index].charge).wait : 0;
    if (wait > 0) {
      const hints = { Seconds: inSeconds(wait), Exact: { "retry-after-ms": Math.ceil(wait) } };
      return { status, headers: { ...this.#headers(), ...hints[limit.hint] } };
    }
    const isUnlucky = this.#luckSpent[index]++ < world.jobs[index].bad_luck;
    return isUnlucky ? { status: world.luck_status } : undefined;
  }

  async #refuse(job, { status, headers }) {
    const { limit, refusal_time: time } = this.#world;
    this.failed++;
    if (limit?.charges_refusals) {
      this.#level[0] = Math.max(-limit.shape.Bucket.depth, this.#level[0] - job.charge);
    }
    await sleep(time);
    if (status) return this.#respond(status, headers);
    const cause = Object.assign(new Error("refused"), { code: "ECONNREFUSED", syscall: "connect" });
    throw new TypeError("fetch failed", { cause });
  }

  /** Waits for a worker and works, unless the gateway gives up first. Returns the status. */
  async #work(job) {
    const [workers, gateway] = this.#world.queue ?? [Infinity, Infinity];
    const givesUpAt = this.now + gateway;
    // Those before it end or are given up on no later than it is, so its turn always comes in time.
    if (this.#atWork >= workers) await new Promise((resolve) => this.#backlog.push(resolve));
    else this.#atWork++;
    const time = Math.min(job.work, givesUpAt - this.now);
    if (time > 0) await sleep(time);
    const next = this.#backlog.shift();
    if (next) next();
    else this.#atWork--;
    return time < job.work ? 504 : 200;
  }

  async #stream(work) {
    await sleep(400);
    async function* events() {
      yield event({ delta: { content: "Hi" } });
      await work;
      yield event({ delta: {}, finish_reason: "stop" });
    }
    const headers = { "content-type": "text/event-stream" };
    return new Response(ReadableStream.from(events()), { headers });
  }

  #respond(status, headers) {
    const error = { ok: false, error_code: status, error: { message: "Not now." } };
    const body = status === 200 ? (SUCCESS[this.#world.api] ?? {}) : error;
    return Response.json(body, { status, headers: { date: new Date().toUTCString(), ...headers } });
  }
}

function named(parts, name) {
  return Object.fromEntries(Object.entries(parts).map(([part, value]) => [name(part), value]));
}
