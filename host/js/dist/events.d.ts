/** What users see of the policy's decisions and state. */
import type { Reason, Event as WitEvent } from "./component.js";
/** One decision about a call. It holds no token, query value or message text. */
export interface Event extends Omit<WitEvent, "waitedMs"> {
    /** On an outcome: how long the call waited, for each reason. */
    waitedMs?: Partial<Record<Reason, number>>;
}
/** Why calls are slow. It holds no token, query value or message text. */
export interface Status {
    /** The calls that have not ended. */
    calls: number;
    /** Those of them that are waiting. */
    waiting: number;
    /** Each live scope, the busiest first. */
    scopes: ScopeStatus[];
}
/** Something whose calls share a limit, such as a chat or a model. What is not known is `null`. */
export interface ScopeStatus {
    /** What kind of scope it is. */
    scope: string;
    provider: string | null;
    route: string | null;
    model: string | null;
    /** The failover target. */
    target: string | null;
    /** What holds its calls back now. */
    boundBy: string | null;
    /** The limit in force, and where it came from. */
    limit: {
        amount: number;
        unit: string;
        source: string;
    } | null;
    inFlight: number;
    waiting: number;
    /** The age of its oldest call. */
    oldestMs: number | null;
    /** That call's `reprise-tag`. */
    oldestTag: string | null;
    /** About how long its waiting calls will take. */
    drainMs: number | null;
}
/** An event in the form that users get. */
export declare function toEvent(event: WitEvent): Event;
