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
/** The spans of one call. They hold no path, query or header, since any of those can be a token. */
export declare class CallTrace {
    #private;
    /** Starts a call's span, if the application has registered a tracer provider. */
    static start({ method, url }: Outgoing): CallTrace | undefined;
    private constructor();
    /** Runs an attempt under a span, which lasts until the attempt's body is done with. */
    attempt(id: CallId, url: string, exchange: {
        run(): Promise<Incoming | TransportError>;
    }): Promise<Incoming | TransportError>;
    /** Takes in one of the call's events. It comes before the step of its turn. */
    note({ kind, reason, outcome, ...event }: Event): void;
    /** Opens or closes a wait. Waits that follow one another for one reason are one span. */
    stepped(id: CallId, step: Step["tag"]): void;
    /** Ends every span. */
    end(): void;
}
