import { Call } from "./call.js";
import { Client, drainClients } from "./client.js";
import type { Population } from "./component.js";
import { Engine } from "./engine.js";
import { CallError } from "./errors.js";
import type { Status } from "./events.js";
import type { Options } from "./options.js";
import { Outgoing } from "./outgoing.js";
import type { Send } from "./transport/transport.js";

/** What each client sends with. One on top of another would multiply attempts, or wait on itself. */
const inners = new WeakMap<Send, Send>();

/** A `fetch` with the policy in it. */
export interface RetryFetch {
  /** As the global `fetch`. With no response to give, it rejects with a {@link CallError}. */
  (input: string | URL | Request, init?: RequestInit): Promise<Response>;
  /** Counts the calls and scopes in this client's engine, which other clients may share. */
  census(): Population;
  /** Says why the calls in this client's engine are slow. */
  status(): Status;
  /**
   * Resolves when this client has no call left. After `graceMs`, 10 s by default, a call that
   * would wait ends `deferred` instead. A request in flight is always left to finish.
   */
  drain(graceMs?: number): Promise<void>;
}

/**
 * Makes a drop-in `fetch` that orders, paces and retries its calls.
 *
 * Any response but a first-try success carries the headers `reprise-outcome`, `reprise-reason`
 * and `reprise-attempts`. The clients of a thread share their lines, holds and limits.
 *
 * @throws {SettingsError} If an option, a variable or a config file is wrong.
 * @throws {StoreError} If the store cannot be used.
 */
export function createFetch(options: Options = {}): RetryFetch {
  // Taking the global now lets the result be assigned to it.
  const given = options.fetch ?? fetch;
  const inner = inners.get(given) ?? given;
  const client = new Client(options, inner);
  const { engine } = client;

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
  retryFetch.status = (): Status => engine.status();
  retryFetch.drain = (graceMs?: number): Promise<void> => drainClients(client, graceMs);
  inners.set(retryFetch, inner);
  return retryFetch;
}

/** Says why this thread's calls are slow. An isolated client has a `status` of its own. */
export function status(): Status {
  return Engine.shared.status();
}

/** As {@link RetryFetch.drain}, for every client of this thread, those inside presets included. */
export function drain(graceMs?: number): Promise<void> {
  return drainClients(undefined, graceMs);
}
