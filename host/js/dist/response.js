/** Browsers give these an empty body, and yet refuse to construct them with one. */
const BODILESS = new Set([204, 205, 304]);
/** A copy of a response, which takes over its body. Those from `fetch` cannot be changed. */
export function restyle(original, changes) {
    const { status = original.status, headers = original.headers } = changes;
    const { url = original.url, redirected = original.redirected } = changes;
    // Servers send statuses that the constructor refuses.
    const isAllowed = status >= 200 && status <= 599;
    const init = { headers, status: isAllowed ? status : 500, statusText: original.statusText };
    const dress = (copy) => Object.defineProperties(copy, {
        status: { value: status },
        url: { value: url },
        redirected: { value: redirected },
        // This also keeps the original alive: Node cancels the body of one that is collected.
        type: { get: () => original.type },
        clone: { value: () => dress(Response.prototype.clone.call(copy)) },
    });
    const body = BODILESS.has(status) ? null : (changes.body ?? original.body);
    return dress(new Response(body, init));
}
