// A server that fails now and then, and counts in shared memory how often each call took effect.

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { workerData as arrivals, parentPort } from "node:worker_threads";

/** The nonces of recent Discord messages. */
const nonces = new Set();

function deliver({ call, nonce }) {
  if (nonces.has(nonce)) return;
  Atomics.add(arrivals, call, 1);
  if (nonce) nonces.add(nonce);
  if (nonces.size > 50_000) {
    for (const old of [...nonces].slice(0, 10_000)) nonces.delete(old);
  }
}

/** A stream that now and then is empty, has an error, is cut short or is slow. */
function stream(response, call, luck) {
  const event = (value) => `data: ${JSON.stringify(value)}\n\n`;
  response.writeHead(200, { "content-type": "text/event-stream" });
  if (luck === 5) return response.end();
  if (luck === 6) return response.end(event({ error: { type: "server_error" } }));
  const content = event({ choices: [{ index: 0, delta: { content: String(call) } }] });
  if (luck === 7) return response.end(content);
  if (luck === 8) return setTimeout(() => response.end(`${content}data: [DONE]\n\n`), 500);
  response.write(content);
  return setTimeout(() => response.end("data: [DONE]\n\n"), 1);
}

const server = createServer(async (request, response) => {
  const fields = await json(request).catch(() => undefined);
  if (!fields) return;
  const answer = (status, headers) =>
    response
      .writeHead(status, { "content-type": "application/json", via: "1.1", ...headers })
      .end(JSON.stringify({ ok: status === 200 }));
  const luck = Math.floor(Math.random() * 400);
  if (luck === 0) return answer(503, { "retry-after": "0.005" });
  if (luck === 1) return answer(429, { "retry-after": "0.005" });
  if (luck === 2) return answer(400);
  if (luck === 3) return request.socket.destroy();
  deliver(fields);
  if (luck === 4) return request.socket.destroy();
  if (fields.stream) return stream(response, fields.call, luck);
  if (luck === 6 && request.url.startsWith("/v1")) return setTimeout(answer, 500, 200);
  return answer(luck === 5 ? 502 : 200);
});
server.listen(0, "127.0.0.1", () => parentPort.postMessage(server.address().port));
