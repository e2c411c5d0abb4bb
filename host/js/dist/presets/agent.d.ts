/**
 * Putting a `fetch` under a library that has node-fetch built in.
 *
 * All that such a library lets in is an agent. This one connects each request to an HTTP server in
 * memory, which listens on no port, and answers with what the `fetch` gave.
 */
import type { ClientRequest } from "node:http";
import type { Send } from "../transport/transport.js";
/** What `http.request` needs of an agent. */
interface Agent {
    addRequest(request: ClientRequest): void;
}
/** A value for node-fetch's `agent` option, which makes every request go through `send`. */
export declare function agentsFor(send: Send): (url: {
    href: string;
}) => Agent;
export {};
