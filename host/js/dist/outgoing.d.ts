import { type Body } from "./body/index.js";
import type { Attempt } from "./component.js";
/** Request headers, under lower-case names. */
export type HeaderMap = Record<string, string>;
/** A request as it was when `fetch` was called, kept so that it can be edited and sent again. */
export declare class Outgoing {
    /** Absolute, and with no fragment. */
    url: string;
    /** In upper case, as the policy is told it. */
    readonly method: string;
    /** The caller's headers, and those that the body implies. */
    readonly headers: HeaderMap;
    /** The body, which is empty if there is none. */
    readonly body: Body;
    /** The caller's signal. */
    readonly signal: AbortSignal | undefined;
    /** The caller's options, those unknown to us included, for the inner `fetch`. */
    readonly init: RequestInit;
    /** What has to stay alive for `signal` to fire. */
    readonly signalOwner: unknown;
    /** @throws {TypeError} If the URL, the headers or the body cannot be read. */
    constructor(input: string | URL | Request, init: RequestInit);
    /** The headers, as the policy takes them. */
    headerLines(): string;
    /** Applies an attempt's edits, which stay for later attempts. */
    edit({ query, dropHeaders, splices }: Attempt): void;
}
