/** An instance of the component with its clock and its sleeping calls, rebuilt after a trap. */
import { systemClock } from "./clock.js";
import { startPolicy } from "./component.js";
/** Engines outlive their clients, so that a client made for each request still honours holds. */
const shared = new Map();
/** The instance that a call was in is gone. */
export class Trapped extends Error {
}
/** What serves all the calls of clients with equal settings. */
export class Engine {
    /** The time that every instance is told. */
    clock;
    #settings;
    #seed;
    #instance;
    /** Joins the engine that has these settings, or makes one. */
    static for(settings, { isolated, clock, seed }) {
        if (isolated || clock || seed !== undefined)
            return new Engine(settings, clock, seed);
        const overrides = settings.overrides.map(({ provider, key, value }) => [provider, key, value]);
        const identity = JSON.stringify([settings.provider, overrides]);
        const engine = shared.get(identity) ?? new Engine(settings);
        shared.set(identity, engine);
        return engine;
    }
    constructor(settings, clock = systemClock, seed) {
        this.clock = clock;
        this.#settings = settings;
        this.#seed = seed;
    }
    /** The instance for new calls. */
    current() {
        if (!this.#instance || this.#instance.trap) {
            this.#instance = new Instance(startPolicy(this.#settings, this.#seed));
            // The same seed again would repeat nonces.
            this.#seed = undefined;
        }
        return this.#instance;
    }
}
/** One life of an engine. A call stays with the instance that it entered. */
export class Instance {
    /** Set once it has failed, which is for good. */
    trap;
    #policy;
    #sleepers = new Map();
    #lastId = 0;
    /** Takes over a policy that has been started. */
    constructor(policy) {
        this.#policy = policy;
    }
    /** A name for a new call. */
    newId() {
        this.#lastId = (this.#lastId + 1) >>> 0;
        return this.#lastId;
    }
    /**
     * Calls into the component.
     *
     * @throws {Trapped} If it traps, or has before.
     */
    run(act) {
        if (this.trap)
            throw this.trap;
        try {
            return act(this.#policy);
        }
        catch (cause) {
            this.trap = new Trapped("the policy component failed", { cause });
            for (const sleeper of this.#sleepers.values())
                sleeper.wake();
            this.#sleepers.clear();
            throw this.trap;
        }
    }
    /** Takes a turn for a call, puts it to bed if it is to wait, and wakes whom the turn names. */
    turn(ask, id, now, sleeper) {
        const turn = this.run((policy) => policy[ask](id, now));
        if (turn.step.tag === "wait")
            this.#sleepers.set(id, sleeper);
        else
            this.#sleepers.delete(id);
        for (const other of turn.wake) {
            this.#sleepers.get(other)?.wake();
            this.#sleepers.delete(other);
        }
        return turn;
    }
}
