import {
  createFetch,
  restyle,
  toHeaderMap
} from "./shared/AGZKOX4O.js";
import {
  CallError
} from "./shared/XLE4S63A.js";
import {
  LONGEST_TIMER_MS
} from "./shared/ALQTQHQD.js";
import {
  node
} from "./shared/S23KWKER.js";

// host/js/src/presets/http.ts
function discordOptions(options = {}) {
  const fetch = createFetch({ provider: "discord", ...options });
  return {
    makeRequest: async (url, init) => hideBucket(await fetch(url, init)),
    retries: 0,
    timeout: LONGEST_TIMER_MS,
    globalRequestsPerSecond: Number.POSITIVE_INFINITY,
    rejectOnRateLimit: () => true
  };
}
function slackOptions(options = {}) {
  return {
    fetch: createFetch({ provider: "slack", ...options }),
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    maxRequestConcurrency: Number.POSITIVE_INFINITY
  };
}
function axiosOptions(options = {}) {
  return { adapter: "fetch", env: { fetch: createFetch(options) } };
}
function hideBucket(response) {
  const hidden = ["x-ratelimit-remaining", "x-ratelimit-bucket"];
  if (!hidden.some((name) => response.headers.has(name))) return response;
  const copy = restyle(response, {});
  for (const name of hidden) copy.headers.delete(name);
  return copy;
}

// host/js/src/presets/models.ts
var API_CALL_ERROR = {
  [/* @__PURE__ */ Symbol.for("vercel.ai.error")]: true,
  [/* @__PURE__ */ Symbol.for("vercel.ai.error.AI_APICallError")]: true
};
function openaiOptions(options = {}) {
  return sdkOptions({ provider: "openai", ...options });
}
function anthropicOptions(options = {}) {
  return sdkOptions({ provider: "anthropic", ...options });
}
function aiSdkOptions(options = {}) {
  const fetch = finalFetch(options);
  return {
    fetch: async (url, init) => {
      const response = await fetch(url, init).catch((error) => {
        throw error instanceof CallError ? asApiCallError(finalError(error)) : error;
      });
      const ending = failureOf(response);
      if (ending) throw asApiCallError(await refusalError(ending, response));
      return response;
    }
  };
}
function genaiOptions(options = {}) {
  const fetch = finalFetch(options);
  return {
    fetch: async (input, init) => {
      const response = await fetch(input, init).catch((error) => {
        throw error instanceof CallError ? finalError(error) : error;
      });
      const ending = failureOf(response);
      if (!ending) return response;
      if (!(input instanceof Request)) return withOutcomeInBody(ending, response);
      const isResent = response.status >= 500 || [408, 409, 429].includes(response.status);
      if (isResent) throw await refusalError(ending, response);
      return response;
    }
  };
}
function sdkOptions(options) {
  const mode = options.retry?.mode ?? "own";
  const fetch = createFetch({ ...options, retry: { ...options.retry, mode } });
  return { fetch, timeout: LONGEST_TIMER_MS, ...mode === "own" && { maxRetries: 0 } };
}
function finalFetch(options) {
  return createFetch({ ...options, retry: { ...options.retry, mode: "own" } });
}
function failureOf({ headers }) {
  const outcome = headers.get("reprise-outcome");
  if (!outcome || outcome === "ok") return void 0;
  const waitMs = headers.get("reprise-wait-ms");
  return {
    outcome,
    reason: headers.get("reprise-reason"),
    attempts: Number(headers.get("reprise-attempts")),
    waitMs: waitMs === null ? void 0 : Number(waitMs)
  };
}
function finalError(ending, detail = "") {
  const message = `reprise: the call ended ${ending.outcome} (${ending.reason})`;
  return new CallError(ending, void 0, message + detail);
}
async function refusalError(ending, response) {
  const { status, headers } = response;
  const responseBody = await response.text().catch(() => "");
  const data = parseObject(responseBody);
  const words = Object(data?.error).message;
  const detail = `, with status ${status}${typeof words === "string" ? `: ${words}` : ""}`;
  const details = { statusCode: status, responseHeaders: Object.fromEntries(headers) };
  return Object.assign(finalError(ending, detail), details, { responseBody, data });
}
function asApiCallError(error) {
  return Object.assign(error, API_CALL_ERROR, { name: "AI_APICallError", isRetryable: false });
}
async function withOutcomeInBody(ending, response) {
  if (response.ok) throw await refusalError(ending, response);
  const text = await response.text().catch(() => "");
  const json = parseObject(text) ?? { error: { code: response.status, message: text } };
  const copy = restyle(response, { body: JSON.stringify({ ...json, reprise: ending }) });
  copy.headers.set("content-type", "application/json");
  return copy;
}
function parseObject(text) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? value : void 0;
  } catch {
    return void 0;
  }
}

// host/js/src/presets/agent.ts
var OF_CONNECTION = ["connection", "keep-alive", "transfer-encoding"];
var NOT_SENT = /* @__PURE__ */ new Set([...OF_CONNECTION, "host", "accept-encoding"]);
var NOT_RETURNED = /* @__PURE__ */ new Set([...OF_CONNECTION, "content-encoding", "content-length"]);
function agentsFor(send) {
  const { AsyncResource } = process.getBuiltinModule("node:async_hooks");
  const { duplexPair } = process.getBuiltinModule("node:stream");
  const handlers = /* @__PURE__ */ new WeakMap();
  const server = process.getBuiltinModule("node:http").createServer((request, response) => handlers.get(request.socket)?.(request, response));
  return ({ href }) => ({
    addRequest(outer) {
      const [near, far] = duplexPair();
      const gone = new AbortController();
      near.once("close", () => {
        gone.abort();
        far.destroy();
      });
      outer.once("close", () => near.destroy());
      const handle = (request, response) => {
        relay(send, href, request, response, gone.signal).catch(
          (error) => near.destroy(worded(error))
        );
      };
      handlers.set(far, AsyncResource.bind(handle));
      server.emit("connection", far);
      outer.onSocket(near);
    }
  });
}
async function relay(send, url, request, response, signal) {
  const { pipeline } = process.getBuiltinModule("node:stream/promises");
  const { text } = process.getBuiltinModule("node:stream/consumers");
  const isJson = request.headers["content-type"] === "application/json";
  const body = isJson ? await text(request) : request;
  const headers = Object.entries(request.headers).filter(([name]) => !NOT_SENT.has(name)).map(([name, value]) => [name, String(value)]);
  const answer = await send(url, { method: request.method, headers, body, signal });
  const returned = [...answer.headers].filter(([name]) => !NOT_RETURNED.has(name));
  response.writeHead(answer.status, answer.statusText || void 0, returned.flat());
  await pipeline(answer.body ?? [], response);
}
function worded(error) {
  if (!(error instanceof CallError)) return error;
  const message = `reprise: the call ended ${error.outcome} (${error.reason})`;
  return Object.assign(new Error(message), { code: Object(error.cause).code });
}

// host/js/src/presets/updates.ts
var runs;
function keyByUpdate() {
  const hooks = node?.getBuiltinModule("node:async_hooks");
  if (!hooks) throw new Error("keyByUpdate needs node:async_hooks, which this runtime lacks");
  runs ??= new hooks.AsyncLocalStorage();
  const storage = runs;
  return async ({ update }, next) => {
    const run = { updateId: update.update_id, counts: /* @__PURE__ */ new Map() };
    try {
      await storage.run(run, next);
    } finally {
      run.counts = void 0;
    }
  };
}
function isInUpdate() {
  return runs?.getStore()?.counts !== void 0;
}
function nextKey(url, body) {
  const { updateId, counts } = runs?.getStore() ?? {};
  if (!counts) return void 0;
  const method = new URL(url).pathname.split("/").at(-1) ?? "";
  if (method.startsWith("get")) return void 0;
  const json = typeof body === "string" ? body : "{}";
  const subject = method.startsWith("edit") ? digest(json) : JSON.parse(json).chat_id;
  const kind = `${method}:${encodeURIComponent(String(subject ?? "").slice(0, 40))}`;
  const count = (counts.get(kind) ?? 0) + 1;
  counts.set(kind, count);
  return `update:${updateId}:${kind}:${count}`;
}
function digest(text) {
  return process.getBuiltinModule("node:crypto").createHash("sha256").update(text).digest("hex");
}

// host/js/src/presets/telegram.ts
var WITHIN_WEBHOOK = "maxWaitMs=3000, deadlineMs=9500";
function grammyOptions(options = {}) {
  const fetch = createFetch({ provider: "telegram", ...options });
  const { maxWaitMs, deadlineMs } = options.retry ?? {};
  const hasOwnBounds = maxWaitMs !== void 0 || deadlineMs !== void 0;
  let isInWebhook = false;
  const send = (url, init = {}) => {
    const isHurried = isInWebhook && !hasOwnBounds && !isInUpdate();
    isInWebhook = false;
    return sendKeyed(
      fetch,
      url,
      isHurried ? withHeader(init, "reprise-retry", WITHIN_WEBHOOK) : init
    );
  };
  return {
    fetch: Object.assign(send, fetch),
    timeoutSeconds: Math.floor(LONGEST_TIMER_MS / 1e3),
    // grammY calls this just before `fetch`, with nothing in between.
    canUseWebhookReply: () => {
      isInWebhook = true;
      return false;
    }
  };
}
function withTelegraf(bot, options = {}) {
  const fetch = createFetch({ provider: "telegram", ...options });
  const agent = agentsFor((url, init) => sendKeyed(fetch, url, init));
  const keyed = keyByUpdate();
  Object.assign(bot.telegram.options, { agent });
  bot.use((context, next) => {
    Object.assign(context.telegram.options, { agent });
    return keyed(context, next);
  });
  return bot;
}
function sendKeyed(fetch, url, init) {
  const key = nextKey(String(url), init.body);
  return fetch(url, key === void 0 ? init : withHeader(init, "reprise-key", key));
}
function withHeader(init, name, value) {
  return { ...init, headers: { [name]: value, ...toHeaderMap(init.headers) } };
}
export {
  aiSdkOptions,
  anthropicOptions,
  axiosOptions,
  discordOptions,
  genaiOptions,
  grammyOptions,
  keyByUpdate,
  openaiOptions,
  slackOptions,
  withTelegraf
};
