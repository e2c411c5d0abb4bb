import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createServer as createHttpsServer } from "node:https";
import { createServer as createTcpServer } from "node:net";
import { join } from "node:path";
import { describe, it } from "node:test";
import { inspect } from "node:util";
import { CallError } from "reprise-retry";
import { script, TOKEN } from "./support/fakes.js";
import {
  DISPATCHER,
  failureOf,
  listen,
  post,
  quickFetch,
  realFetch,
  run,
  runModule,
  scratch,
  serve,
} from "./support/local.js";

const redirect = (status, location) => ({ status, headers: { location } });
const ending = ({ outcome, reason, attempts }) => [outcome, reason, attempts];

describe("redirects", () => {
  const rows = [
    [301, "POST", "GET"],
    [302, "PUT", "PUT"],
    [303, "PUT", "GET"],
    [307, "POST", "POST"],
    [308, "POST", "POST"],
  ];
  for (const [status, method, then] of rows) {
    it(`${status} turns ${method} into ${then}`, async () => {
      const server = await script(redirect(status, "/next"), { status: 200 });
      const response = await quickFetch()(server.url, post({}, { method }));
      assert.deepEqual([response.url, response.redirected], [`${server.url}/next`, true]);
      const [, second] = await server.requests();
      const body = then === "GET" ? [0, undefined] : [2, "application/json"];
      assert.deepEqual(
        [second.method, second.bodySize, second.headers["content-type"]],
        [then, ...body],
      );
    });
  }

  it("credentials stay with their origin", async () => {
    const other = await script({ status: 200 });
    const first = await script(redirect(302, "/same"), redirect(302, other.url));
    await quickFetch()(first.url, { headers: { Authorization: "a", Cookie: "c" } });
    const requests = [...(await first.requests()), ...(await other.requests())];
    const sent = requests.map(({ headers }) => [headers.authorization, headers.cookie].join(""));
    assert.deepEqual(sent, ["ac", "ac", ""]);
  });

  it("a refusal behind one does not pass for unsent", async () => {
    const dead = await script({ fault: "refuse" });
    const server = await script(redirect(303, dead.url));
    const error = await failureOf(quickFetch()(server.url, post({})));
    assert.deepEqual([error.outcome, (await server.requests()).length], ["unknown", 1]);
  });

  it("manual gives the redirect, and error refuses it", async () => {
    const { url } = await script(redirect(302, "/next"));
    assert.equal((await quickFetch()(url, { redirect: "manual" })).status, 302);
    const error = await failureOf(quickFetch()(url, { redirect: "error" }));
    assert.equal(error.reason, "invalid-response");
  });

  it("a loop ends, and is not retried", async () => {
    const server = await script(redirect(302, "/"));
    assert.equal((await failureOf(quickFetch()(server.url))).reason, "invalid-response");
    assert.equal((await server.requests()).length, 21);
  });

  it("only HTTP is followed", async () => {
    const { url } = await script(redirect(302, "data:,hello"));
    assert.equal((await failureOf(quickFetch()(url))).reason, "invalid-response");
  });
});

describe("failures are named", () => {
  it("a refused connection", async () => {
    const { url } = await script({ fault: "refuse" });
    const error = await failureOf(quickFetch()(url, post({})));
    assert.ok(error instanceof CallError && error instanceof TypeError);
    assert.deepEqual(
      [...ending(error), error.cause.code],
      ["exhausted", "connect", 3, "ECONNREFUSED"],
    );
  });

  it("a handshake that breaks off", async (t) => {
    const server = createTcpServer((socket) => socket.once("data", () => socket.end()));
    const error = await failureOf(quickFetch()(await listen(t, server, "https"), post({})));
    assert.deepEqual(ending(error), ["exhausted", "handshake", 3]);
  });

  it("a certificate, unless it is trusted", async (t) => {
    const pem = join(scratch(t), "self.pem");
    const request = "req -x509 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
    await run("openssl", [...request.split(" "), "-keyout", pem, "-out", `${pem}.crt`]);
    const identity = { key: readFileSync(pem), cert: readFileSync(`${pem}.crt`) };
    const server = createHttpsServer(identity, (_, response) => response.end("hello"));
    const url = await listen(t, server, "https");
    assert.deepEqual(ending(await failureOf(quickFetch()(url))), ["rejected", "certificate", 1]);
    const source = `
      import { createFetch } from "reprise-retry";
      console.log(await (await createFetch()("${url}")).text());`;
    assert.equal(await runModule(source, { env: { NODE_EXTRA_CA_CERTS: `${pem}.crt` } }), "hello");
  });

  it("a timeout", async () => {
    const { url } = await script({ fault: "stall" });
    const error = await failureOf(realFetch({ retry: { attemptTimeoutMs: 100 } })(url, post({})));
    assert.deepEqual(ending(error), ["unknown", "timeout", 1]);
  });

  const coded = (code, syscall) => Object.assign(new Error(), { code, syscall });
  const rows = [
    ["no such name", coded("ENOTFOUND", "getaddrinfo"), "dns"],
    ["no route", coded("EHOSTUNREACH", "connect"), "connect"],
    ["a route that is lost", coded("EHOSTUNREACH", "read"), "reset"],
    [
      "every address",
      new AggregateError([coded("ETIMEDOUT", "connect"), coded("ECONNREFUSED")]),
      "connect",
    ],
    ["only some addresses", new AggregateError([coded("ECONNREFUSED"), coded("EPIPE")]), "reset"],
    ["no cause", undefined, "reset"],
  ];
  for (const [name, cause, reason] of rows) {
    it(name, async () => {
      const fetch = () => Promise.reject(new TypeError("fetch failed", { cause }));
      assert.equal((await failureOf(quickFetch({ fetch })("http://localhost"))).reason, reason);
    });
  }
});

it("a request that cannot be made is rejected, and not quoted", async () => {
  const server = await script({ status: 200 });
  const requests = [
    [`/bot${TOKEN}/getMe`],
    [server.url.replace("//", `//${TOKEN}@`)],
    [server.url, { headers: { authorization: `${TOKEN}\nx` } }],
    [server.url, { body: "on a GET" }],
  ];
  for (const request of requests) {
    const error = await failureOf(quickFetch()(...request));
    assert.deepEqual([error.outcome, error.reason], ["rejected", "invalid-request"]);
    assert.doesNotMatch(inspect(error, { depth: null }), /FAKESECRET/);
  }
  assert.deepEqual(await server.requests(), []);
});

it("an inner fetch's error is not quoted", async () => {
  const fetch = (url) => Promise.reject(new Error(`request to ${url} failed`));
  const error = await failureOf(quickFetch({ fetch })(`http://localhost/bot${TOKEN}/getMe`));
  assert.doesNotMatch(inspect(error, { depth: null }), /FAKESECRET/);
});

it("Node does not resend after a 421", async () => {
  const server = await script({ status: 421, body: "elsewhere" });
  const response = await quickFetch()(server.url, post({}));
  assert.deepEqual([response.status, await response.text()], [421, "elsewhere"]);
  assert.equal((await server.requests()).length, 3);
});

it("Node does not turn a 407 into a network error", async () => {
  const response = await quickFetch()((await script({ status: 407 })).url);
  assert.deepEqual([response.status, response.headers.get("reprise-outcome")], [407, "rejected"]);
});

it("Node's timeout for the response head gives way, but the caller's own does not", async () => {
  const { url } = await script({ status: 200, delayMs: 3000 });
  const source = `
    import { createFetch } from "reprise-retry";
    const fetch = createFetch({ retry: { attempts: 1 } });
    new Response();
    const key = ${DISPATCHER};
    const dispatcher = new globalThis[key].constructor({ headersTimeout: 100 });
    globalThis[key] = dispatcher;
    const calls = [fetch("${url}"), fetch("${url}", { dispatcher })];
    const ends = calls.map((call) => call.then(({ status }) => status, ({ reason }) => reason));
    console.log(...(await Promise.all(ends)));`;
  assert.equal(await runModule(source), "200 timeout");
});

it("a status beyond the standard's range gets through", async (t) => {
  const url = await serve(t, (_, response) => response.writeHead(999).end("odd"));
  const response = await quickFetch()(url);
  assert.deepEqual([response.status, response.ok, await response.text()], [999, false, "odd"]);
});
