/**
 * Freeing the place of a call whose code has stopped running.
 *
 * When a worker's request ends or its client goes away, workerd drops the request's timers and
 * promises without a word. A call made from there would block its chat for good, so each call shows
 * on a timer of its own that it is alive, and cancels those that no longer do.
 */
/** The call that has a lease. */
export interface Holder {
    /** Runs in the call's own request, four times a second. */
    onRenewal(): void;
    /** Frees the call's place. It runs in another request, and so must settle no promise of the call's. */
    evict(): void;
    /** Follows in the call's own request, should that turn out to be running after all. */
    onLost(): void;
}
/** A call's claim to its place. */
export declare class Lease {
    #private;
    /** Whether another call has taken this one for dead. */
    isLost: boolean;
    /** Takes a lease, which only workerd needs. */
    constructor(holder: Holder);
    /** Ends it, with its call. */
    release(): void;
}
