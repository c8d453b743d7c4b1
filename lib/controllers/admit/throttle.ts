import { TokenBucket } from "../../clients/cache.ts";

/** Under load, reservations are gathered for this long, so that one write to the Lease serves several. */
const GATHER_MS = 120;
/** Without a reservation for this long, whatever could wait is written at full speed. */
const IDLE_AFTER_MS = 1000;
const BOOKKEEPING_EVERY_MS = 250;
const BOOKKEEPING_UNDER_LOAD_MS = 1000;
const DEFERRED_PER_SECOND_UNDER_LOAD = 3;
const DEFERRED_BURST = 30;
const DEFERRED_IN_A_SLICE = 16;

/** Keeps the writes that can wait from slowing those that cannot. It affects speed and cost, never a decision. */
export class WriteThrottle {
  #reservedAtMs = [Number.NEGATIVE_INFINITY, Number.NEGATIVE_INFINITY, Number.NEGATIVE_INFINITY];
  #bookedAtMs = Number.NEGATIVE_INFINITY;
  readonly #budget = new TokenBucket(DEFERRED_PER_SECOND_UNDER_LOAD, DEFERRED_BURST);

  #isUnderLoad(nowMs: number): boolean {
    return nowMs - (this.#reservedAtMs[0] ?? 0) < IDLE_AFTER_MS;
  }

  noteReservations(): void {
    this.#reservedAtMs = [...this.#reservedAtMs.slice(1), performance.now()];
  }

  gatherMs(): number {
    const nowMs = performance.now();
    return this.#isUnderLoad(nowMs) ? Math.max(0, (this.#reservedAtMs.at(-1) ?? 0) + GATHER_MS - nowMs) : 0;
  }

  /** How long until queues' statuses may be written again. */
  bookkeepingInMs(): number {
    const nowMs = performance.now();
    return Math.max(
      0,
      this.#bookedAtMs + (this.#isUnderLoad(nowMs) ? BOOKKEEPING_UNDER_LOAD_MS : BOOKKEEPING_EVERY_MS) - nowMs,
    );
  }

  /** A round that left some for later goes on in the next pass. */
  noteBookkeeping(hasMore: boolean): void {
    if (!hasMore) this.#bookedAtMs = performance.now();
  }

  isOverdue(): boolean {
    const nowMs = performance.now();
    return this.#isUnderLoad(nowMs) && nowMs - this.#bookedAtMs > BOOKKEEPING_UNDER_LOAD_MS;
  }

  deferredAllowed(): number {
    const isIdle = performance.now() - (this.#reservedAtMs.at(-1) ?? 0) > IDLE_AFTER_MS;
    return isIdle ? DEFERRED_IN_A_SLICE : Math.min(DEFERRED_IN_A_SLICE, this.#budget.left);
  }

  noteDeferred(count: number): void {
    this.#budget.spend(Math.min(count, this.#budget.left));
  }
}
