import type { Clock } from "./clock.js";
import type { Event } from "./events.js";
import type { Store } from "./store/store.js";
/** The name of a profile: a built-in one, such as `"telegram"`, or one from the config. */
export type Provider = string;
/** The keys of a `retry` block. Durations are in milliseconds. */
export interface Retry {
    /** Requests per call, the first included. Default: 3. */
    attempts?: number;
    /** The first backoff. Default: 400 for Telegram, 500 for others. */
    minDelayMs?: number;
    /** The cap on backoff. It never shortens a wait that the server asks for. Default: 30000. */
    maxDelayMs?: number;
    /** How far backoff is spread, from 0 to 1. Default: 0.1. */
    jitter?: number;
    /** The longest wait asked by a server that is sat out, or `null` for any. Default: 60000. */
    maxWaitMs?: number | null;
    /** The time for the whole call, time in line included. Default: none. */
    deadlineMs?: number | null;
    /** The time for one attempt's response head. Default: 600000 for models, 30000 for others. */
    attemptTimeoutMs?: number;
    /** The time for a stream's first content. Default: `attemptTimeoutMs`. */
    firstContentTimeoutMs?: number;
    /** The longest that a stream may go without content after that. Default: `attemptTimeoutMs`. */
    idleTimeoutMs?: number;
    /** How long one call is held through an outage. Default: 30000. */
    outageWaitMs?: number;
    /** `"resend"` prefers a duplicate to a loss. Default: `"report"`. */
    onUnknown?: "report" | "resend";
    /** Whether a model SDK or reprise does the retrying. Default: `"auto"`. */
    mode?: "auto" | "sdk" | "own";
    /** The most calls in flight, for each credential and model. Default: none. */
    maxInFlight?: number | null;
    /** The most requests a minute, for each credential and model. Default: none. */
    requestsPerMinute?: number | null;
    /** The most tokens a minute, for each credential and model. Default: none. */
    tokensPerMinute?: number | null;
    /** How long a `reprise-key` is remembered. Default: 24 hours. */
    keyLifeMs?: number;
    /** How long a failover target may be held before calls go to the next. Default: 1000. */
    failoverAfterMs?: number;
    /** When to start a second attempt beside a slow one. Default: never. */
    hedgeAfterMs?: number | "auto" | null;
}
/** Options for {@link createFetch}. They win over config files and the environment. */
export interface Options {
    /** Applies one provider's rules to every call, in place of recognising each call's. */
    provider?: Provider;
    /** Which of a channel's accounts in an OpenClaw config this client is. */
    account?: string;
    /**
     * The config, in place of the file that `REPRISE_CONFIG` names: a path, an object, or JSON5
     * text that starts with `{`.
     */
    config?: string | object;
    /** Settings for every provider. */
    retry?: Retry;
    /**
     * Keeps keys and holds across restarts and among processes: the path of an SQLite file, in place
     * of the one that `REPRISE_STORE` names, or a store of your own.
     */
    store?: string | URL | Store;
    /** What makes each attempt. It must not retry. Default: the global `fetch`. */
    fetch?: (url: string, init: RequestInit) => Promise<Response>;
    /** Called with each decision about a call. An event holds no token, query value or text. */
    onEvent?: (event: Event) => void;
    /** Variables to use in place of the process's. With `{}`, no file is read unasked. */
    env?: Record<string, string | undefined>;
    /** Gives the client an engine of its own, so that it shares no line, hold or limit. */
    isolated?: boolean;
    /** Another source of time, such as a `VirtualClock`. Implies `isolated`. */
    clock?: Clock;
    /**
     * Makes jitter and nonces repeatable, for tests only: Discord drops a message whose nonce it
     * has seen. 128 bits. Implies `isolated`.
     */
    seed?: bigint;
}
