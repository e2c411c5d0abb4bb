/** The loop of `wit/policy.wit`: doing what the policy says for one id, until the call is over. */

import type { Client } from "./client.js";
import { type Clock, PAUSE_MS } from "./clock.js";
import type {
  Attempt,
  CallId,
  Collection,
  Conclusion,
  KeepAlive,
  Policy,
  Step,
} from "./component.js";
import type { Delivery } from "./delivery.js";
import type { Instance, Sleeper } from "./engine.js";
import { Incoming } from "./incoming.js";
import type { Outgoing } from "./outgoing.js";
import type { CallTrace } from "./tracing.js";
import { Exchange } from "./transport/exchange.js";
import { TransportError } from "./transport/failure.js";
import { Waiter } from "./waiter.js";

/** The call that a driver works for. It has two drivers while it is hedged, and otherwise one. */
export interface Owner {
  readonly client: Client;
  readonly outgoing: Outgoing;
  readonly trace: CallTrace | undefined;
  /** Requests started so far. */
  attempts: number;
  /** Asks the policy for a driver's next step, and passes on the events. */
  next(driver: Driver): Step;
  /** Starts a second driver. */
  fork(driver: Driver): void;
  /** Tells the caller that a stream is coming, if it may be timing the wait. */
  keepAlive(incoming: Incoming, how: KeepAlive): void;
  /** Gives the caller the response, and returns where the rest of its body goes, if any is to come. */
  deliver(incoming: Incoming, headers: [string, string][]): Delivery | undefined;
  /** Ends the call as the policy concluded or, with no conclusion, as a first-try success. */
  conclude(driver: Driver, conclusion?: Conclusion): void;
  /** Ends the call because of an error on this side. */
  abort(error: unknown): void;
}

/** Unwinds the loop of a driver that has been stopped. */
const STOPPED = Symbol("stopped");
/** `relay`'s answer when the call is over, and nothing more needs to be asked. */
const SUCCEEDED = -1;

const NO_EDITS = { dropHeaders: [], setHeaders: [], splices: [] };

/** One id of a call, and the attempts that are made under it. */
export class Driver {
  readonly id: CallId;
  /** What the last attempt came to. */
  last: Incoming | TransportError | undefined;
  readonly #owner: Owner;
  readonly #instance: Instance;
  readonly #clock: Clock;
  readonly #waiter: Waiter;
  /** The attempt that has no response yet. */
  #exchange: Exchange | undefined;
  #delivery: Delivery | undefined;
  #isStopped = false;

  /** Nothing happens until {@link run}. */
  constructor(owner: Owner, instance: Instance) {
    this.id = instance.newId();
    this.#owner = owner;
    this.#instance = instance;
    this.#clock = owner.client.engine.clock;
    this.#waiter = new Waiter(this.#clock);
  }

  /** What the engine wakes. */
  get sleeper(): Sleeper {
    return this.#waiter;
  }

  /** Gives the call its place in line. Returns the first step, if that is known already. */
  enter(mayBegin: boolean): Step | undefined {
    const { client, outgoing } = this.#owner;
    const { method, url, body } = outgoing;
    const clientId = client.idIn(this.#instance);
    const headers = outgoing.headerLines();
    const now = this.#clock.now();
    if (!mayBegin || !body.isComplete) {
      this.#report((policy, id) => policy.enter(id, now, method, url, headers, clientId));
      if (body.isComplete) this.#arrive();
      return undefined;
    }
    const text = body.smallText();
    const timeoutMs = this.#report((policy, id) =>
      policy.begin(id, now, method, url, headers, text, body.size, clientId),
    );
    return timeoutMs > 0 ? { tag: "send", val: { timeoutMs, ...NO_EDITS } } : undefined;
  }

  /** Sees the call through, starting with a step or once a promise resolves. It never rejects. */
  async run(first?: Step | Promise<void>): Promise<void> {
    const owner = this.#owner;
    try {
      if (first instanceof Promise) await this.#waiter.within(Number.POSITIVE_INFINITY, first);
      const known = first instanceof Promise ? undefined : first;
      for (let step = known ?? this.#next(); ; step = this.#next()) {
        if (step.tag === "done") return owner.conclude(this, step.val);
        const work = this.#perform(step);
        if (work && (await work) === true) return owner.conclude(this);
      }
    } catch (error) {
      if (!this.#isStopped) owner.abort(error);
    }
  }

  /** Stops for good, and closes whatever request is open. Returns whether one had yet to leave. */
  stop(): boolean {
    this.#isStopped = true;
    this.#instance.forget(this.id);
    this.#waiter.interrupt();
    const isUnsent = this.#exchange?.isUnsent ?? false;
    this.#exchange?.abandon();
    this.discardLast();
    return isUnsent;
  }

  /** Lets go of the last attempt's response. */
  discardLast(): void {
    if (this.last instanceof Incoming) this.last.discard();
    this.last = undefined;
  }

  /** Carries out a step. One that takes time gives a promise, of `true` for a first-try success. */
  #perform(step: Exclude<Step, { tag: "done" }>): Promise<unknown> | undefined {
    const owner = this.#owner;
    const { body } = owner.outgoing;
    switch (step.tag) {
      case "send":
        return this.#send(step.val);
      case "inspect":
        return this.#inspect(step.val.until - this.#clock.now(), step.val.maxBytes > 0);
      case "wait":
        return this.#waiter.sleep(step.val);
      case "collect":
        return this.#collect(step.val);
      case "store":
        return this.#swap(step);
      case "search": {
        const offsets = Uint32Array.from(take(body.search(step.val.text), step.val.most));
        this.#report((policy, id) => policy.found(id, offsets));
        break;
      }
      case "read": {
        const texts = step.val.map((span) => body.read(span));
        this.#report((policy, id) => policy.supply(id, texts));
        break;
      }
      case "fork":
        owner.fork(this);
        break;
      case "keep-alive":
        owner.keepAlive(this.#incoming(), step.val);
        break;
      case "deliver":
        this.#delivery = owner.deliver(this.#incoming(), step.val);
        break;
    }
    return undefined;
  }

  async #collect({ until, maxBytes }: Collection): Promise<void> {
    const { body } = this.#owner.outgoing;
    await this.#waiter.within(until - this.#clock.now(), body.collect(maxBytes));
    body.pause();
    this.#arrive();
  }

  #arrive(): void {
    const { body } = this.#owner.outgoing;
    const text = body.smallText();
    this.#report((policy, id) => policy.arrive(id, text, body.size, body.isComplete));
  }

  async #swap({ val: swap }: Extract<Step, { tag: "store" }>): Promise<void> {
    const { store } = this.#owner.client;
    const swapped = (await store?.swap(swap)) ?? { tag: "failed", val: "there is no store" };
    this.#report((policy, id) => policy.stored(id, swapped));
  }

  /** Makes one attempt, and reports on it. */
  async #send(attempt: Attempt): Promise<boolean> {
    const owner = this.#owner;
    const { client, outgoing, trace } = owner;
    this.discardLast();
    const request = outgoing.edited(attempt);
    const exchange = new Exchange(client.transport, outgoing, request, this.#clock);
    this.#exchange = exchange;
    owner.attempts += 1;

    const { timeoutMs } = attempt;
    const due = this.#clock.now() + timeoutMs;
    const work = trace ? trace.attempt(this.id, request.url, exchange) : exchange.run();
    let result = await this.#waiter.within(timeoutMs, work);
    if (!result && !this.#isStopped) {
      const owedMs = exchange.owedMs(timeoutMs, this.#clock.now() - due > PAUSE_MS);
      if (owedMs > 0) result = await this.#waiter.within(owedMs, work);
    }
    if (this.#isStopped) throw STOPPED;
    this.#exchange = undefined;
    this.last = result ??= exchange.abandon();

    if (exchange.wasRedirected) this.#report((policy, id) => policy.redirected(id));
    if (result instanceof TransportError) {
      const { failure } = result;
      this.#report((policy, id) => policy.fail(id, failure));
      return false;
    }
    const { status } = result.response;
    const headers = result.headerLines();
    const now = this.#clock.now();
    if (client.onEvent || trace) {
      this.#report((policy, id) => policy.observe(id, now, status, headers));
      return false;
    }
    if (this.#report((policy, id) => policy.finish(id, now, status, headers))) return true;
    const ms = this.#report((policy, id) => policy.relay(id, now, 0, "", "open"));
    return ms > 0 ? this.#inspect(ms, true) : ms === SUCCEEDED;
  }

  /** Shows the policy the response body for as long as it asks, and passes on a delivered one. */
  async #inspect(firstMs: number, wantsText: boolean): Promise<boolean> {
    const incoming = this.#incoming();
    const delivery = this.#delivery;
    const whole = delivery ? undefined : incoming.takeWholeText();
    if (whole !== undefined) {
      const [now, text] = [this.#clock.now(), wantsText ? whole : ""];
      return this.#report((policy, id) => policy.relay(id, now, 0, text, "ended")) === SUCCEEDED;
    }
    let ms = firstMs;
    do {
      const backlog = delivery?.backlog();
      if (backlog) await this.#waiter.within(Number.POSITIVE_INFINITY, backlog);
      const asked = this.#clock.now();
      const stretch = await incoming.read(this.#waiter, ms);
      delivery?.write(incoming.takeKept());
      const [now, text] = [this.#clock.now(), wantsText ? incoming.textOf(stretch) : ""];
      ms = this.#report((policy, id) => policy.relay(id, now, now - asked, text, stretch.flow));
    } while (ms > 0);
    return ms === SUCCEEDED;
  }

  #incoming(): Incoming {
    if (this.last instanceof Incoming) return this.last;
    throw new Error("the policy asked about a response that it was not told of");
  }

  #next(): Step {
    if (this.#isStopped) throw STOPPED;
    const step = this.#owner.next(this);
    // An event hook may have aborted the call.
    if (this.#isStopped) throw STOPPED;
    return step;
  }

  #report<T>(report: (policy: Policy, id: CallId) => T): T {
    if (this.#isStopped) throw STOPPED;
    return this.#instance.run((policy) => report(policy, this.id));
  }
}

function* take<T>(items: Iterable<T>, most: number): Generator<T> {
  let left = most;
  for (const item of left > 0 ? items : []) {
    yield item;
    if (--left === 0) return;
  }
}
