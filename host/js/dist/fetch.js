import { Call } from "./call.js";
import { Engine } from "./engine.js";
import { CallError } from "./errors.js";
import { Outgoing } from "./outgoing.js";
import { resolveSettings } from "./settings.js";
/** What each client sends with. One on top of another would multiply attempts, or wait on itself. */
const inners = new WeakMap();
/**
 * Makes a drop-in `fetch` that orders, paces and retries its calls.
 *
 * Any response but a first-try success carries the headers `reprise-outcome`, `reprise-reason`
 * and `reprise-attempts`. Clients with equal settings share their lines, holds and limits.
 *
 * @throws {SettingsError} If an option, a variable or a config file is wrong.
 */
export function createFetch(options = {}) {
    const engine = Engine.for(resolveSettings(options), options);
    // Taking the global now lets the result be assigned to it.
    const given = options.fetch ?? fetch;
    const client = { engine, fetch: inners.get(given) ?? given, onEvent: options.onEvent };
    function retryFetch(input, init) {
        let outgoing;
        try {
            outgoing = new Outgoing(input, init ?? {});
        }
        catch {
            // The platform's own error would quote the URL or the header, and with it the token.
            const cause = new Error("the URL, a header or the body is not valid, or the body is used");
            const ending = { outcome: "rejected", reason: "invalid-request", attempts: 0 };
            return Promise.reject(new CallError(ending, cause));
        }
        return new Call(client, outgoing).run();
    }
    retryFetch.census = () => engine.current().run((policy) => policy.census(engine.clock.now()));
    inners.set(retryFetch, client.fetch);
    return retryFetch;
}
