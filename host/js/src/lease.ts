/**
 * Freeing the place of a call whose code has stopped running.
 *
 * When a worker's request ends or its client goes away, workerd drops the request's timers and
 * promises without a word. A call made from there would block its chat for good, so each call shows
 * on a timer of its own that it is alive, and cancels those that no longer do.
 */

const RENEW_MS = 250;
/** How long a lease may go without renewal before it is suspect, and again before it is lost. */
const PATIENCE_MS = 1000;

/** The live leases, the one renewed longest ago first. */
const leases = new Set<Lease>();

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
export class Lease {
  /** Whether another call has taken this one for dead. */
  isLost = false;
  readonly #holder: Holder;
  readonly #timer: ReturnType<typeof setInterval>;
  #checkAt = 0;
  #isSuspect = false;

  /** Takes a lease, which only workerd needs. */
  constructor(holder: Holder) {
    this.#holder = holder;
    this.#timer = setInterval(() => {
      if (this.isLost) return holder.onLost();
      this.#renew();
      holder.onRenewal();
    }, RENEW_MS);
    this.#renew();
  }

  /** Ends it, with its call. */
  release(): void {
    clearInterval(this.#timer);
    leases.delete(this);
  }

  #renew(): void {
    const now = Date.now();
    this.#postpone(now, false);
    for (const other of leases) {
      if (other.#checkAt > now) break;
      // After a long computation every lease is late, so lateness alone proves nothing.
      if (other.#isSuspect) other.#lose();
      else other.#postpone(now, true);
    }
  }

  #postpone(now: number, isSuspect: boolean): void {
    this.#checkAt = now + PATIENCE_MS;
    this.#isSuspect = isSuspect;
    leases.delete(this);
    leases.add(this);
  }

  #lose(): void {
    leases.delete(this);
    this.isLost = true;
    this.#holder.evict();
  }
}
