/**
 * OpenTelemetry spans: one for a call, with its waits and attempts under it.
 *
 * Every copy of `@opentelemetry/api` 1.x keeps what the application registered under one global
 * symbol. Looking there needs no import, and so no dependency and no help from a bundler.
 */

import type { CallId, Event, Step } from "./component.js";
import type { Incoming } from "./incoming.js";
import type { Outgoing } from "./outgoing.js";
import { TransportError } from "./transport/failure.js";

type Attributes = Record<string, string | number | undefined>;

/** As much of the API's types as is used. */
interface Span {
  setAttributes(attributes: Attributes): unknown;
  setStatus(status: { code: number }): unknown;
  updateName(name: string): unknown;
  end(): void;
}
interface Context {
  getValue(key: symbol): unknown;
  setValue(key: symbol, value: unknown): Context;
}
interface Tracer {
  startSpan(name: string, options: { kind: number; attributes: Attributes }, parent: Context): Span;
}
interface Registered {
  trace?: { getTracer(name: string): Tracer };
  context?: { active(): Context; with<T>(context: Context, run: () => T): T };
}

const API = Symbol.for("opentelemetry.js.api.1");
const SPAN = Symbol.for("OpenTelemetry Context Key SPAN");
const [INTERNAL, CLIENT] = [0, 2];
const ERROR = { code: 2 };

/** The spans of one call. They hold no path, query or header, since any of those can be a token. */
export class CallTrace {
  readonly #api: Registered;
  readonly #tracer: Tracer;
  readonly #method: string;
  readonly #span: Span;
  readonly #context: Context;
  /** The wait or attempt that each of the call's ids is in. */
  readonly #open = new Map<CallId, { span: Span; waitsFor?: string }>();
  #sent = 0;
  #reason: string | undefined;

  /** Starts a call's span, if the application has registered a tracer provider. */
  static start({ method, url }: Outgoing): CallTrace | undefined {
    const api: Registered | undefined = Reflect.get(globalThis, API);
    return api?.trace && new CallTrace(api, api.trace.getTracer("reprise-retry"), method, url);
  }

  private constructor(api: Registered, tracer: Tracer, method: string, url: string) {
    this.#api = api;
    this.#tracer = tracer;
    this.#method = method;
    const parent = api.context?.active() ?? contextOf(new Map());
    const attributes = this.#describe(url);
    this.#span = tracer.startSpan(`reprise ${method}`, { kind: INTERNAL, attributes }, parent);
    this.#context = parent.setValue(SPAN, this.#span);
  }

  /** Runs an attempt under a span, which lasts until the attempt's body is done with. */
  async attempt(
    id: CallId,
    url: string,
    exchange: { run(): Promise<Incoming | TransportError> },
  ): Promise<Incoming | TransportError> {
    const resends = { "http.request.resend_count": this.#sent++ || undefined };
    const span = this.#begin(id, this.#method, CLIENT, { ...this.#describe(url), ...resends });
    const run = (): Promise<Incoming | TransportError> => exchange.run();
    const result = await (this.#api.context?.with(this.#context.setValue(SPAN, span), run) ??
      run());
    if (this.#open.get(id)?.span !== span) return result;
    if (result instanceof TransportError) {
      fail(span, result.failure);
    } else {
      const { status } = result.response;
      span.setAttributes({ "http.response.status_code": status });
      if (status >= 400) fail(span, String(status));
    }
    return result;
  }

  /** Takes in one of the call's events. It comes before the step of its turn. */
  note({ kind, reason, outcome, ...event }: Event): void {
    this.#reason = reason;
    if (kind === "retry") {
      // A timeout, or an error inside a 200, shows only here.
      const attempts = [...this.#open.values()].filter(({ waitsFor }) => !waitsFor);
      const [only] = attempts.length === 1 && (event.status ?? 0) < 400 ? attempts : [];
      if (only) fail(only.span, reason);
    }
    if (kind !== "outcome") return;
    if (event.route) this.#span.updateName(`reprise ${event.route}`);
    this.#span.setAttributes({
      "http.response.status_code": event.status,
      "reprise.outcome": outcome,
      "reprise.reason": reason,
      "reprise.attempts": event.attempt,
      "reprise.provider": event.provider,
      "reprise.tag": event.tag,
      "reprise.target": event.target,
      "reprise.model": event.model,
      "reprise.rule": event.rule,
    });
    if (outcome !== "ok") fail(this.#span, reason);
  }

  /** Opens or closes a wait. Waits that follow one another for one reason are one span. */
  stepped(id: CallId, step: Step["tag"]): void {
    const waitsFor = this.#open.get(id)?.waitsFor;
    if (step !== "wait") {
      if (waitsFor) this.#finish(id);
    } else if (this.#reason && waitsFor !== this.#reason) {
      const span = this.#begin(id, "reprise wait", INTERNAL, { "reprise.reason": this.#reason });
      this.#open.set(id, { span, waitsFor: this.#reason });
    }
  }

  /** Ends every span. */
  end(): void {
    for (const id of this.#open.keys()) this.#finish(id);
    this.#span.end();
  }

  #begin(id: CallId, name: string, kind: number, attributes: Attributes): Span {
    this.#finish(id);
    const span = this.#tracer.startSpan(name, { kind, attributes }, this.#context);
    this.#open.set(id, { span });
    return span;
  }

  #finish(id: CallId): void {
    this.#open.get(id)?.span.end();
    this.#open.delete(id);
  }

  #describe(url: string): Attributes {
    const { hostname, port, protocol } = new URL(url);
    return {
      "http.request.method": this.#method,
      "url.scheme": protocol.slice(0, -1),
      "server.address": hostname,
      "server.port": Number(port || (protocol === "https:" ? 443 : 80)),
    };
  }
}

function fail(span: Span, type: string): void {
  span.setAttributes({ "error.type": type });
  span.setStatus(ERROR);
}

/** A context for an application that has no context manager. */
function contextOf(values: Map<symbol, unknown>): Context {
  return {
    getValue: (key) => values.get(key),
    setValue: (key, value) => contextOf(new Map(values).set(key, value)),
  };
}
