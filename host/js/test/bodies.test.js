import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { script, TOKEN, world } from "./support/fakes.js";
import { failureOf, post, quickFetch, realFetch, serve } from "./support/local.js";

/** Answers with each of `refusals` in turn and then with 200, and keeps the requests. */
async function recorder(t, ...refusals) {
  const seen = [];
  const url = await serve(t, async (request, response) => {
    seen.push({ method: request.method, headers: request.headers, body: await buffer(request) });
    const [status, json] = refusals[seen.length - 1] ?? [200, { ok: true }];
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(json));
  });
  return { url, seen };
}

const parseForm = ({ headers, body }) => new Response(body, { headers }).formData();
const bytesOf = async (blob) => Buffer.from(await blob.arrayBuffer());
const TEXT = "a=\u{1F600}é";

describe("a body is sent as fetch would send it, each time", () => {
  const kinds = {
    string: () => TEXT,
    "empty string": () => "",
    "large string": () => TEXT.repeat(20_000),
    URLSearchParams: () => new URLSearchParams(TEXT),
    ArrayBuffer: () => new TextEncoder().encode(TEXT).buffer,
    view: () => new DataView(new TextEncoder().encode(TEXT).buffer, 2, 4),
    Blob: () => new Blob([TEXT], { type: "text/x-test" }),
    ReadableStream: () => new Blob([TEXT.repeat(30_000)]).stream(),
    "Node stream": () => Readable.from([Buffer.from(TEXT), Buffer.from(TEXT)]),
  };
  for (const [kind, make] of Object.entries(kinds)) {
    it(kind, async (t) => {
      const { url, seen } = await recorder(t, [200], [429]);
      const init = () => ({ method: "POST", body: make(), duplex: "half" });
      await fetch(url, init());
      assert.equal((await quickFetch()(url, init())).headers.get("reprise-attempts"), "2");
      const [bare, ...ours] = seen.map(({ headers, body }) => [headers["content-type"], body]);
      assert.deepEqual(ours, [bare, bare]);
    });
  }

  it("FormData", async (t) => {
    const { url, seen } = await recorder(t, [200], [429]);
    const body = new FormData();
    body.append('say "é"\n', "one\ntwo");
    body.append("file", new Blob([randomBytes(70_000)], { type: "image/png" }), 'a"é.png');
    body.append("empty", new Blob([]));
    await fetch(url, { method: "POST", body });
    await quickFetch()(url, { method: "POST", body });
    const [bare, ...ours] = seen.map(({ headers, body }) =>
      body.toString("latin1").replaceAll(headers["content-type"].split("=")[1], "B").trimEnd(),
    );
    assert.deepEqual(ours, [bare, bare]);
  });

  it("Request, as the options for another URL", async (t) => {
    const { url, seen } = await recorder(t, [429]);
    await quickFetch()(url, new Request("http://127.0.0.1:1", { method: "PUT", body: TEXT }));
    const sent = seen.map(({ method, body }) => [method, String(body)]);
    assert.deepEqual(sent, Array(2).fill(["PUT", TEXT]));
  });

  it("Request, with options over it", async (t) => {
    const { url, seen } = await recorder(t, [429]);
    const request = new Request(url, { method: "POST", body: TEXT, headers: { "x-a": "1" } });
    await quickFetch()(request, {
      headers: [
        ["X-B", "2"],
        ["x-b", "3"],
      ],
    });
    const sent = seen.map(({ headers, body }) => [headers["x-a"], headers["x-b"], String(body)]);
    assert.deepEqual(sent, Array(2).fill([undefined, "2, 3", TEXT]));
    assert.equal((await failureOf(quickFetch()(request))).reason, "invalid-request");
  });
});

it("changing a buffer or the headers after the call changes nothing", async (t) => {
  const { url, seen } = await recorder(t, [429]);
  const [body, headers] = [Buffer.from("before"), { "x-a": "before" }];
  const calling = quickFetch()(url, { method: "POST", body, headers });
  body.fill(0);
  headers["x-a"] = "after";
  await calling;
  assert.deepEqual([String(seen[1].body), seen[1].headers["x-a"]], ["before", "before"]);
});

describe("an edit keeps the files around it", () => {
  const file = randomBytes(200_000);
  const broken = [400, { ok: false, description: "Bad Request: can't parse entities: x" }];
  const encodings = {
    FormData: (form) => ({ body: form }),
    stream: (form) => new Request("http://localhost", { method: "POST", body: form }),
  };
  for (const [name, encode] of Object.entries(encodings)) {
    it(name, async (t) => {
      const { url, seen } = await recorder(t, broken);
      const form = new FormData();
      form.append("chat_id", "1");
      form.append("parse_mode", "HTML");
      form.append("photo", new Blob([file]), "é.png");
      form.append("caption", "<b>é \u{1F600}");
      form.append("thumbnail", new Blob([file]), "b.png");
      const { body, headers } = encode(form);
      await quickFetch()(`${url}/bot${TOKEN}/sendPhoto`, { method: "POST", body, headers });
      const sent = await parseForm(seen[1]);
      assert.deepEqual([sent.get("caption"), sent.get("parse_mode")], ["é \u{1F600}", null]);
      assert.deepEqual(await bytesOf(sent.get("photo")), file);
      assert.deepEqual(await bytesOf(sent.get("thumbnail")), file);
    });
  }
});

it("a nonce goes into text of any script, and Content-Length follows", async () => {
  const run = await script({ status: 200 });
  const init = post({ content: TEXT });
  init.headers["Content-Length"] = Buffer.byteLength(init.body);
  await quickFetch({ provider: "discord" })(`${run.url}/api/v10/channels/1/messages`, init);
  const [{ fields }] = await run.requests();
  assert.deepEqual([fields.content, fields.enforce_nonce], [TEXT, true]);
});

it("a call takes its place in line before its body has come", async () => {
  const run = await world();
  const [fetch, url] = [realFetch(), `${run.url}/bot${TOKEN}/sendMessage`];
  async function* slowly() {
    await sleep(150);
    yield JSON.stringify({ chat_id: 1, text: "first" });
  }
  const first = fetch(url, post(null, { body: slowly() }));
  await Promise.all([first, fetch(url, post({ chat_id: 1, text: "second" }))]);
  const { delivered } = await run.ledger();
  assert.deepEqual(
    delivered.map(({ text }) => text),
    ["first", "second"],
  );
});

it("a duplex body is streamed", async (t) => {
  const url = await serve(t, (request, response) => request.pipe(response));
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  writer.write(Buffer.from("ping "));
  const response = await realFetch()(url, { method: "POST", body: readable });
  writer.write(Buffer.from("pong"));
  writer.close();
  assert.equal(await response.text(), "ping pong");
});

it("a body is held up to 128 MiB, and a larger one is sent once", async (t) => {
  let sizes;
  const url = await serve(t, async (request, response) => {
    let size = 0;
    for await (const chunk of request) size += chunk.length;
    sizes.push(size);
    response.writeHead(429).end();
  });
  const mebibyte = Buffer.alloc(1 << 20);
  for (const [extra, attempts] of [
    [0, 2],
    [1, 1],
  ]) {
    sizes = [];
    const body = Readable.from([...Array(128).fill(mebibyte), Buffer.alloc(extra)]);
    await quickFetch({ retry: { attempts: 2 } })(url, { method: "PUT", body });
    assert.deepEqual(sizes, Array(attempts).fill((128 << 20) + extra));
  }
});

it("a body that fails is not sent, and frees its place", async () => {
  const [run, fetch, cause] = [await script({ status: 200 }), quickFetch(), new Error("disk")];
  const body = new ReadableStream({ pull: (controller) => controller.error(cause) });
  const error = await failureOf(fetch(run.url, { method: "POST", body }));
  assert.deepEqual([error.cause, error.attempts, fetch.census().calls], [cause, 0, 0]);
  assert.deepEqual(await run.requests(), []);
});

it("a compressed error is understood, and reaches the caller whole", async (t) => {
  const json = { error: { code: "insufficient_quota" } };
  const url = await serve(t, (_, response) =>
    response.writeHead(429, { "content-encoding": "gzip" }).end(gzipSync(JSON.stringify(json))),
  );
  const response = await quickFetch({ provider: "openai" })(`${url}/v1/responses`, post({}));
  assert.equal(response.headers.get("reprise-reason"), "quota-spent");
  assert.equal(response.clone().url, `${url}/v1/responses`);
  assert.deepEqual(await response.json(), json);
});

it("an error larger than what is inspected reaches the caller whole", async () => {
  const body = "x".repeat(300_000);
  const { url } = await script({ status: 400, body });
  assert.equal(await (await quickFetch()(`${url}/bot${TOKEN}/getMe`)).text(), body);
});
