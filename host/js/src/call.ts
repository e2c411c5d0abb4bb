/** One call as its caller sees it: a promise, a signal, events, and a body that may yet fail. */

import { encode } from "./body/text.js";
import type { Client } from "./client.js";
import type { Conclusion, KeepAlive, Step, Turn } from "./component.js";
import { Delivery } from "./delivery.js";
import { Driver, type Owner } from "./driver.js";
import { type Instance, Trapped } from "./engine.js";
import { bodyError, CallError, type Ending, markAborted } from "./errors.js";
import { toEvent } from "./events.js";
import { Incoming } from "./incoming.js";
import { Lease } from "./lease.js";
import type { Outgoing } from "./outgoing.js";
import { runtime } from "./platform.js";
import { worded } from "./response.js";
import { watch } from "./signal.js";
import { CallTrace } from "./tracing.js";
import { TransportError } from "./transport/failure.js";

/** The caller's promise, until it is settled. After that it would keep the response alive. */
interface Pending {
  resolve(response: Response): void;
  reject(error: unknown): void;
}

/** A request on its way through the policy. */
export class Call implements Owner {
  readonly client: Client;
  readonly outgoing: Outgoing;
  readonly trace: CallTrace | undefined;
  attempts = 0;
  #instance: Instance | undefined;
  #drivers: Driver[] = [];
  #pending: Pending | undefined;
  #delivery: Delivery | undefined;
  /** The headers of the `deliver` step, once that has come. */
  #deliveredWith: [string, string][] | undefined;
  /** The writing of the call's result to the store. */
  #recording: Promise<void> | undefined;
  /** Set when the policy has ended the call. */
  #ending: Ending | undefined;
  #isOver = false;
  #lease: Lease | undefined;
  #unwatch: (() => void) | undefined;
  #stopKeepAlive: (() => void) | undefined;

  /** Nothing happens until {@link run}. */
  constructor(client: Client, outgoing: Outgoing) {
    this.client = client;
    this.outgoing = outgoing;
    this.trace = CallTrace.start(outgoing);
  }

  /** Takes the call's place in line before it returns, and then sees the call through. */
  run(): Promise<Response> {
    const response = new Promise<Response>((resolve, reject) => {
      this.#pending = { resolve, reject };
    });
    this.client.callStarted();
    try {
      this.#start();
    } catch (error) {
      this.abort(error);
    }
    return response;
  }

  #start(): void {
    const { signal } = this.outgoing;
    this.#instance = this.client.engine.current();
    const loading = this.client.store?.loadInto(this.#instance);
    const driver = new Driver(this, this.#instance);
    this.#drivers.push(driver);
    const step = driver.enter(!loading && !signal?.aborted);
    signal?.throwIfAborted();
    this.#unwatch = signal && watch(signal, () => this.abort(signal.reason));
    if (runtime === "workerd") {
      this.#lease = new Lease({
        onRenewal: () => this.client.store?.pulse(),
        evict: () => this.#cancel(),
        onLost: () => this.abort(new Error("the worker's request stopped running")),
      });
    }
    driver.run(loading ?? step);
  }

  /** See {@link Owner.next}. */
  next(driver: Driver): Step {
    const turn = this.#home().turn("next", driver.id, driver.sleeper);
    const { tag } = turn.step;
    if (tag === "deliver" || tag === "done") this.#award(driver);
    this.#absorb(turn);
    this.trace?.stepped(driver.id, tag);
    return turn.step;
  }

  /** See {@link Owner.fork}. */
  fork(driver: Driver): void {
    const second = new Driver(this, this.#home());
    this.#home().run((policy) => policy.fork(driver.id, second.id));
    this.#drivers.push(second);
    // It starts once the first has taken its own step.
    second.run(Promise.resolve());
  }

  /** See {@link Owner.keepAlive}. */
  keepAlive(incoming: Incoming, { text, everyMs }: KeepAlive): void {
    // A timeout reaches `fetch` as a signal. Without one, waiting keeps the true status.
    if (!this.outgoing.signal) return;
    const delivery = this.#openBody(incoming, []);
    const write = (): void => {
      delivery.write([encode(text)]);
      this.#stopKeepAlive = this.client.engine.clock.alarm(everyMs, write, "wait");
    };
    write();
  }

  /** See {@link Owner.deliver}. */
  deliver(incoming: Incoming, headers: [string, string][]): Delivery | undefined {
    this.#stopKeepAlive?.();
    this.#deliveredWith = headers;
    // The end of a body that is all here is judged in this same task, and needs no stream of ours.
    if (!this.#delivery && incoming.isWhole) return undefined;
    const delivery = this.#delivery ?? this.#openBody(incoming, headers);
    delivery.write(incoming.takeKept());
    return delivery;
  }

  /** See {@link Owner.conclude}. */
  conclude(driver: Driver, conclusion?: Conclusion): void {
    this.#award(driver);
    this.#close();
    this.trace?.end();
    if (this.#recording) this.#recording.then(() => this.#answer(driver, conclusion));
    else this.#answer(driver, conclusion);
  }

  /** See {@link Owner.abort}. */
  abort(error: unknown): void {
    // A hook for the outcome event may abort a call whose answer is about to be given.
    if (this.#isOver || (this.#ending && !this.#lease?.isLost)) return;
    const [first] = this.#drivers;
    if (error instanceof Trapped && first && this.#deliveredWith) {
      this.conclude(first);
      return;
    }
    this.#close();
    const unsent = this.#drivers.filter((driver) => driver.stop());
    const ending = this.#cancel(unsent);
    this.trace?.end();

    const { signal } = this.outgoing;
    const isAborted = signal?.aborted && !(error instanceof Trapped);
    const marked = isAborted ? markAborted(signal.reason, ending) : undefined;
    this.#pending?.reject(isAborted ? marked : new CallError(ending, error));
    this.#pending = undefined;
    this.#delivery?.end({ error: isAborted ? marked : bodyError(ending, error) });
    if (this.#recording) this.#recording.then(() => this.client.callEnded());
    else this.client.callEnded();
  }

  /** Frees the call's place, and says how it ended, even if the policy no longer can. */
  #cancel(unsent: Driver[] = []): Ending {
    const [driver] = this.#drivers;
    try {
      for (const { id } of unsent) this.#home().run((policy) => policy.fail(id, "unsent"));
      while (driver && !this.#ending) {
        const turn = this.#home().turn("cancel", driver.id);
        this.#absorb(turn);
        if (turn.step.tag !== "read") break;
        const texts = turn.step.val.map((span) => this.outgoing.body.read(span));
        this.#home().run((policy) => policy.supply(driver.id, texts));
      }
    } catch (error) {
      if (!(error instanceof Trapped)) throw error;
    }
    const { attempts } = this;
    const outcome = attempts > 0 ? "unknown" : "exhausted";
    return this.#ending ?? { outcome, reason: "policy-failed", attempts };
  }

  /** Acts on what a turn says about the call as a whole. */
  #absorb({ step, events }: Turn): void {
    const { store, onEvent } = this.client;
    if (step.tag === "done") {
      this.#ending = step.val;
      // Before the hooks, which could start a call whose swap must come after this one.
      this.#recording = step.val.swap && store?.record(step.val.swap);
    }
    for (const event of events) {
      this.trace?.note(event);
      try {
        onEvent?.(toEvent(event));
      } catch (error) {
        // Failing the call would invite the caller to send a delivered message again.
        console.error("reprise: onEvent threw", error);
      }
    }
  }

  /** Gives the call to one driver, and cancels the other's request. */
  #award(winner: Driver): void {
    if (this.#drivers.length === 1) return;
    for (const driver of this.#drivers) if (driver !== winner) driver.stop();
    this.#drivers = [winner];
  }

  #close(): void {
    this.#isOver = true;
    this.#unwatch?.();
    this.#stopKeepAlive?.();
    this.#lease?.release();
    this.outgoing.body.release();
  }

  #answer(driver: Driver, conclusion: Conclusion | undefined): void {
    const [{ last }, headers] = [driver, this.#deliveredWith];
    try {
      // A delivered body that came whole needs a stream after all if it is to end in an error.
      const isFailed = conclusion !== undefined && conclusion.outcome !== "ok";
      if (isFailed && headers && !this.#delivery && last instanceof Incoming) {
        this.#openBody(last, headers).write(last.takeKept());
      }
      if (this.#delivery) this.#endBody(this.#delivery, driver, conclusion);
      else this.#pending?.resolve(this.#responseOf(driver, conclusion));
    } catch (error) {
      this.#pending?.reject(error);
    }
    this.#pending = undefined;
    this.client.callEnded();
  }

  #responseOf(driver: Driver, conclusion: Conclusion | undefined): Response {
    if (conclusion?.reply && !this.#deliveredWith) {
      driver.discardLast();
      return worded(conclusion.reply, conclusion.headers, this.outgoing.url);
    }
    const headers = this.#deliveredWith ?? conclusion?.headers ?? [];
    if (driver.last instanceof Incoming) return driver.last.toResponse(headers);
    const { outcome, reason, attempts, waitMs } = this.#cancel();
    const ending = { outcome, reason, attempts, waitMs };
    // Some libraries, such as axios, keep only the cause of a network error.
    throw new CallError(ending, driver.last && Object.assign(driver.last, ending));
  }

  #openBody(incoming: Incoming, headers: [string, string][]): Delivery {
    const delivery = new Delivery(this.outgoing.signal, (reason) => this.abort(reason));
    this.#delivery = delivery;
    this.#pending?.resolve(incoming.toResponse(headers, delivery.open()));
    this.#pending = undefined;
    return delivery;
  }

  #endBody(delivery: Delivery, driver: Driver, conclusion: Conclusion | undefined): void {
    const { last } = driver;
    if (conclusion && conclusion.outcome !== "ok") {
      // The transport's own error can quote the URL.
      const broke =
        last instanceof Incoming && last.error && new TransportError("reset", last.error);
      if (conclusion.lastWords) delivery.write([encode(conclusion.lastWords)]);
      const cause = last instanceof TransportError ? last : broke || undefined;
      delivery.end({ error: bodyError(conclusion, cause) });
      driver.discardLast();
    } else if (last instanceof Incoming && !conclusion?.reply) {
      delivery.write(last.takeKept());
      // A connection that breaks after a stream's last event has lost nothing.
      const isWhole = last.error !== undefined && !this.#instance?.trap;
      delivery.end({ rest: isWhole ? undefined : last.source() });
    } else {
      delivery.write([encode(conclusion?.reply?.body ?? "")]);
      delivery.end({ rest: undefined });
      driver.discardLast();
    }
  }

  #home(): Instance {
    if (!this.#instance) throw new Trapped("the policy component could not be started");
    return this.#instance;
  }
}
