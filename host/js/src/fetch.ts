import { Call, type Client } from "./call.js";
import type { Population } from "./component.js";
import { Engine } from "./engine.js";
import { CallError } from "./errors.js";
import type { Options } from "./options.js";
import { Outgoing } from "./outgoing.js";
import { resolveSettings } from "./settings.js";
import type { Send } from "./transport.js";

/** What each client sends with. One on top of another would multiply attempts, or wait on itself. */
const inners = new WeakMap<Send, Send>();

/** A `fetch` with the policy in it. */
export interface RetryFetch {
  /** As the global `fetch`. With no response to give, it rejects with a {@link CallError}. */
  (input: string | URL | Request, init?: RequestInit): Promise<Response>;
  /** Counts the calls and scopes in this client's engine, which other clients may share. */
  census(): Population;
}

/**
 * Makes a drop-in `fetch` that orders, paces and retries its calls.
 *
 * Any response but a first-try success carries the headers `reprise-outcome`, `reprise-reason`
 * and `reprise-attempts`. Clients with equal settings share their lines, holds and limits.
 *
 * @throws {SettingsError} If an option, a variable or a config file is wrong.
 */
export function createFetch(options: Options = {}): RetryFetch {
  const engine = Engine.for(resolveSettings(options), options);
  // Taking the global now lets the result be assigned to it.
  const given = options.fetch ?? fetch;
  const client: Client = { engine, fetch: inners.get(given) ?? given, onEvent: options.onEvent };

  function retryFetch(input: string | URL | Request, init?: RequestInit): Promise<Response> {
    let outgoing: Outgoing;
    try {
      outgoing = new Outgoing(input, init ?? {});
    } catch {
      // The platform's own error would quote the URL or the header, and with it the token.
      const cause = new Error("the URL, a header or the body is not valid, or the body is used");
      const ending = { outcome: "rejected", reason: "invalid-request", attempts: 0 } as const;
      return Promise.reject(new CallError(ending, cause));
    }
    return new Call(client, outgoing).run();
  }
  retryFetch.census = (): Population =>
    engine.current().run((policy) => policy.census(engine.clock.now()));
  inners.set(retryFetch, client.fetch);
  return retryFetch;
}
