import { type Body } from "./body/index.js";
import type { Attempt } from "./component.js";
/** Request headers, under lower-case names. */
export type HeaderMap = Record<string, string>;
/** The caller's request with an attempt's edits. */
export interface Edited {
    url: string;
    headers: HeaderMap;
    body: Body;
    /** The headers that the policy set. They can hold a key that is meant for this origin alone. */
    setHeaders: Attempt["setHeaders"];
}
/** A request as it was when `fetch` was called, kept so that it can be edited and sent again. */
export declare class Outgoing {
    /** Absolute, and with no fragment. */
    readonly url: string;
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
    /** The request for one attempt. This one stays as it is, since later edits refer to it. */
    edited({ url, dropHeaders, setHeaders, splices }: Attempt): Edited;
}
/** Request headers in any of the forms that `fetch` takes, as a new object. */
export declare function toHeaderMap(given: HeadersInit | undefined): HeaderMap;
