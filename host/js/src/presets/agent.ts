/**
 * Putting a `fetch` under a library that has node-fetch built in.
 *
 * All that such a library lets in is an agent. This one connects each request to an HTTP server in
 * memory, which listens on no port, and answers with what the `fetch` gave.
 */

import type { ClientRequest, IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { CallError } from "../errors.js";
import type { Send } from "../transport/transport.js";

/** What `http.request` needs of an agent. */
interface Agent {
  addRequest(request: ClientRequest): void;
}

/** Headers about one connection, or about an encoding that `fetch` applies and undoes itself. */
const OF_CONNECTION = ["connection", "keep-alive", "transfer-encoding"];
const NOT_SENT = new Set([...OF_CONNECTION, "host", "accept-encoding"]);
const NOT_RETURNED = new Set([...OF_CONNECTION, "content-encoding", "content-length"]);

/** A value for node-fetch's `agent` option, which makes every request go through `send`. */
export function agentsFor(send: Send): (url: { href: string }) => Agent {
  const { AsyncResource } = process.getBuiltinModule("node:async_hooks");
  const { duplexPair } = process.getBuiltinModule("node:stream");
  type Handler = (request: IncomingMessage, response: ServerResponse) => void;
  const handlers = new WeakMap<Duplex, Handler>();
  const server = process
    .getBuiltinModule("node:http")
    .createServer((request, response) => handlers.get(request.socket)?.(request, response));

  return ({ href }) => ({
    addRequest(outer) {
      const [near, far] = duplexPair();
      const gone = new AbortController();
      near.once("close", () => {
        gone.abort();
        far.destroy();
      });
      // Node keeps a parser for each connection until it closes.
      outer.once("close", () => near.destroy());
      const handle: Handler = (request, response) => {
        relay(send, href, request, response, gone.signal).catch((error) =>
          near.destroy(worded(error)),
        );
      };
      // The call belongs to the code that made the request, for its key and for its trace.
      handlers.set(far, AsyncResource.bind(handle));
      server.emit("connection", far);
      outer.onSocket(near as Socket);
    },
  });
}

async function relay(
  send: Send,
  url: string,
  request: IncomingMessage,
  response: ServerResponse,
  signal: AbortSignal,
): Promise<void> {
  const { pipeline } = process.getBuiltinModule("node:stream/promises");
  const { text } = process.getBuiltinModule("node:stream/consumers");
  const isJson = request.headers["content-type"] === "application/json";
  const body = isJson ? await text(request) : (request as unknown as BodyInit);
  const headers = Object.entries(request.headers)
    .filter(([name]) => !NOT_SENT.has(name))
    .map(([name, value]): [string, string] => [name, String(value)]);
  const answer = await send(url, { method: request.method, headers, body, signal });
  const returned = [...answer.headers].filter(([name]) => !NOT_RETURNED.has(name));
  response.writeHead(answer.status, answer.statusText || undefined, returned.flat());
  await pipeline((answer.body ?? []) as AsyncIterable<Uint8Array>, response);
}

/** node-fetch keeps only an error's message and code. */
function worded(error: Error): Error {
  if (!(error instanceof CallError)) return error;
  const message = `reprise: the call ended ${error.outcome} (${error.reason})`;
  return Object.assign(new Error(message), { code: Object(error.cause).code });
}
