/** What the calls of one `createFetch` have in common. */
import type { ClientId } from "./component.js";
import { Engine, type Instance } from "./engine.js";
import type { Event } from "./events.js";
import type { Options } from "./options.js";
import type { Link } from "./store/link.js";
import { type Send, Transport } from "./transport/transport.js";
/** Settings, a transport and a store, for calls that go through one engine. */
export declare class Client {
    #private;
    readonly engine: Engine;
    readonly transport: Transport;
    readonly store: Link | undefined;
    readonly onEvent: ((event: Event) => void) | undefined;
    /** @throws {SettingsError | StoreError} If a setting is wrong, or the store cannot be used. */
    constructor(options: Options, send: Send);
    /** Its id in `instance`, to which it is added by its first call there. */
    idIn(instance: Instance): ClientId;
    /** Counts a call that has started. */
    callStarted(): void;
    /** Counts a call that has ended, and whose result has been recorded. */
    callEnded(): void;
    /** Makes each of its calls that would wait end `deferred`, until {@link reopen}. */
    close(): void;
    /** The policy closes a client for good, so the next call adds this one anew. */
    reopen(): void;
}
/** Waits until one client, or every client, has no call left. See `RetryFetch.drain`. */
export declare function drainClients(only: Client | undefined, graceMs?: number): Promise<void>;
