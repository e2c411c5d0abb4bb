/**
 * Freeing the place of a call whose code has stopped running.
 *
 * When a worker's request ends or its client goes away, workerd drops the request's timers and
 * promises without a word. A call made from there would block its chat for good, so each call shows
 * on a timer of its own that it is alive, and cancels those that no longer do.
 */
/** A call's claim to its place. */
export declare class Lease {
    #private;
    /** Whether another call has taken this one for dead. */
    isLost: boolean;
    /**
     * Takes a lease, on the one runtime that needs it.
     *
     * `evict` runs in another request, and so must settle no promise and do no I/O. `onLost` follows
     * in the call's own request, should that turn out to be running after all.
     */
    static take(evict: () => void, onLost: () => void): Lease | undefined;
    private constructor();
    /** Ends it, with its call. */
    release(): void;
}
