import type { Clock } from "./clock.js";
import type { Event, Provider } from "./component.js";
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
    /** How long one call is held through an outage. Default: 30000. */
    outageWaitMs?: number;
    /** `"resend"` prefers a duplicate to a loss. Default: `"report"`. */
    onUnknown?: "report" | "resend";
    /** Whether a model SDK or reprise does the retrying. Default: `"auto"`. */
    mode?: "auto" | "sdk" | "own";
}
/** Options for {@link createFetch}. They win over config files and the environment. */
export interface Options {
    /** Applies one provider's rules to every call, in place of recognising each call's. */
    provider?: Provider;
    /**
     * The config, in place of the file that `REPRISE_CONFIG` names: a path, an object, or JSON5
     * text that starts with `{`.
     */
    config?: string | object;
    /** Settings for every provider. */
    retry?: Retry;
    /** What makes each attempt. It must not retry. Default: the global `fetch`. */
    fetch?: (url: string, init: RequestInit) => Promise<Response>;
    /** Called with each wait, fallback and outcome. An event holds no token, query value or text. */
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
