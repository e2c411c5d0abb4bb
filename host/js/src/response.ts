import type { Reply } from "./component.js";

/** What can differ between a response and its copy. */
export interface Changes {
  body?: BodyInit | null;
  headers?: Headers;
  status?: number;
  url?: string;
  redirected?: boolean;
}

/** Browsers give these an empty body, and yet refuse to construct them with one. */
const BODILESS = new Set([204, 205, 304]);

/** A copy of a response, which takes over its body. Those from `fetch` cannot be changed. */
export function restyle(original: Response, changes: Changes): Response {
  const { status = original.status, headers = original.headers } = changes;
  const { url = original.url, redirected = original.redirected } = changes;
  // Servers send statuses that the constructor refuses.
  const isAllowed = status >= 200 && status <= 599;
  const init = { headers, status: isAllowed ? status : 500, statusText: original.statusText };

  const dress = (copy: Response): Response =>
    Object.defineProperties(copy, {
      status: { value: status },
      ok: { value: status >= 200 && status < 300 },
      url: { value: url },
      redirected: { value: redirected },
      // This also keeps the original alive: Node cancels the body of one that is collected.
      type: { get: () => original.type },
      clone: { value: () => dress(Response.prototype.clone.call(copy)) },
    });
  const body = BODILESS.has(status)
    ? null
    : changes.body === undefined
      ? original.body
      : changes.body;
  return dress(new Response(body, init));
}

/** A response that the policy worded or kept, to a request for `url`. */
export function worded(
  { status, body }: Reply,
  headers: [string, string][],
  url: string,
): Response {
  return restyle(new Response(null, { headers }), { status, body, url });
}
