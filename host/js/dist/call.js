/** One call: doing what the policy says, until it says that the call is over. */
import { Trapped } from "./engine.js";
import { CallError, markAborted } from "./errors.js";
import { TransportError } from "./failure.js";
import { Incoming } from "./incoming.js";
import { Exchange } from "./transport.js";
import { Waiter } from "./waiter.js";
/** A request on its way through the policy. */
export class Call {
    #client;
    #clock;
    #outgoing;
    #waiter;
    #instance;
    #id = 0;
    #attempts = 0;
    /** What the last attempt came to. */
    #last;
    /** Nothing happens until {@link run}. */
    constructor(client, outgoing) {
        this.#client = client;
        this.#clock = client.engine.clock;
        this.#outgoing = outgoing;
        this.#waiter = new Waiter(this.#clock, outgoing.signal);
    }
    /** Takes the call's place in line before it returns, and then sees the call through. */
    async run() {
        const { body, signal } = this.#outgoing;
        let conclusion;
        try {
            let step = this.#open();
            for (; step.tag !== "done"; step = this.#next()) {
                if (step.tag === "send") {
                    const firstTry = await this.#attempt(step.val);
                    if (firstTry)
                        return firstTry;
                }
                else if (step.tag === "read") {
                    const parts = body.parts(step.val);
                    this.#report((policy, id) => policy.supply(id, parts));
                }
                else {
                    await this.#await(step);
                }
            }
            conclusion = step.val;
        }
        catch (error) {
            this.#discardLast();
            const ending = this.#cancel();
            const isAborted = signal?.aborted && !(error instanceof Trapped);
            throw isAborted ? markAborted(signal.reason, ending) : new CallError(ending, error);
        }
        finally {
            body.release();
        }
        return this.#answer(conclusion);
    }
    #open() {
        const { method, url, body, signal } = this.#outgoing;
        this.#instance = this.#client.engine.current();
        this.#id = this.#instance.newId();
        const headers = this.#outgoing.headerLines();
        const now = this.#clock.now();
        if (!body.isComplete || signal?.aborted) {
            this.#report((policy, id) => policy.enter(id, now, method, url, headers));
            return this.#next();
        }
        const glimpse = body.glimpse();
        const timeoutMs = this.#report((policy, id) => policy.begin(id, now, method, url, headers, glimpse, body.size));
        return timeoutMs > 0
            ? { tag: "send", val: { timeoutMs, dropHeaders: [], splices: [] } }
            : this.#next();
    }
    /** Carries out a step that takes time and sends nothing. */
    async #await(step) {
        if (step.tag === "wait") {
            await this.#waiter.sleep(step.val);
        }
        else if (step.tag === "collect") {
            const { body } = this.#outgoing;
            await this.#waiter.until(step.val.until, body.collect(step.val.maxBytes));
            body.pause();
            const glimpse = body.glimpse();
            this.#report((policy, id) => policy.arrive(id, glimpse, body.size, body.isComplete));
        }
        else if (this.#last instanceof Incoming) {
            const { text, flow } = await this.#last.inspect(step.val, this.#waiter);
            this.#report((policy, id) => policy.inspect(id, text, flow));
        }
    }
    /** Makes one attempt, and reports on it. Returns the response if that ended the call. */
    async #attempt(attempt) {
        this.#discardLast();
        this.#outgoing.edit(attempt);
        this.#attempts += 1;
        const exchange = new Exchange(this.#client.fetch, this.#outgoing);
        const result = (await this.#waiter.within(attempt.timeoutMs, exchange.run())) ?? exchange.abandon();
        this.#last = result instanceof TransportError ? result : new Incoming(result);
        if (exchange.wasRedirected)
            this.#report((policy, id) => policy.redirected(id));
        if (result instanceof TransportError) {
            // An abort fails the attempt too, but is no fault of the server's.
            this.#outgoing.signal?.throwIfAborted();
            this.#report((policy, id) => policy.fail(id, result.failure));
            return undefined;
        }
        let headers = "";
        result.headers.forEach((value, name) => {
            headers += `${name}: ${value}\n`;
        });
        const { status } = result;
        const now = this.#clock.now();
        if (this.#client.onEvent) {
            this.#report((policy, id) => policy.observe(id, now, status, headers));
            return undefined;
        }
        const isOver = this.#report((policy, id) => policy.finish(id, now, status, headers));
        return isOver ? result : undefined;
    }
    #answer(conclusion) {
        const { reply, headers } = conclusion;
        if (reply) {
            this.#discardLast();
            return Incoming.worded(reply, headers, this.#outgoing.url);
        }
        if (this.#last instanceof Incoming)
            return this.#last.toResponse(headers);
        throw new CallError(conclusion, this.#last);
    }
    #next() {
        this.#outgoing.signal?.throwIfAborted();
        return this.#turn("next");
    }
    /** Frees the call's place, and says how it ended, even if the policy no longer can. */
    #cancel() {
        try {
            const step = this.#turn("cancel");
            if (step.tag === "done")
                return step.val;
        }
        catch (error) {
            if (!(error instanceof Trapped))
                throw error;
        }
        const attempts = this.#attempts;
        return { outcome: attempts > 0 ? "unknown" : "exhausted", reason: "policy-failed", attempts };
    }
    #turn(ask) {
        const { step, events } = this.#home().turn(ask, this.#id, this.#clock.now(), this.#waiter);
        const { onEvent } = this.#client;
        for (const event of events) {
            try {
                onEvent?.(event);
            }
            catch (error) {
                // Failing the call would invite the caller to send a delivered message again.
                console.error("reprise: onEvent threw", error);
            }
        }
        return step;
    }
    #report(report) {
        return this.#home().run((policy) => report(policy, this.#id));
    }
    #home() {
        if (!this.#instance)
            throw new Trapped("the policy component could not be started");
        return this.#instance;
    }
    #discardLast() {
        if (this.#last instanceof Incoming)
            this.#last.discard();
        this.#last = undefined;
    }
}
