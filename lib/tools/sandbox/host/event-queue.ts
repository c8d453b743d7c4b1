import { setTimeout as sleep } from "node:timers/promises";
import type { BusEvent, Outcome } from "./messages.ts";
import type { Usage } from "./usage.ts";
import type { Wiring } from "./wiring.ts";

/** Lambda's pauses before the second and third attempt at an event on which the function fails. */
const RETRY_DELAYS_MS: readonly number[] = [60_000, 120_000];
const FIRST_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 300_000;

/** Why Lambda gave an event up, in the words of the record that it sends to a failure destination. */
export type Condition = "RetriesExhausted" | "EventAgeExceeded";

export interface QueueTiming {
  readonly retryDelaysMs?: readonly number[] | undefined;
  /** Multiplies the pauses after a throttle and the maximum event age. */
  readonly backoffScale?: number | undefined;
}

export interface QueueOptions extends QueueTiming {
  readonly stop: AbortSignal;
  readonly usage: Usage;
  /** Whether an invocation that started now would be throttled. */
  isThrottled(): boolean;
  invoke(event: BusEvent): Promise<Outcome>;
  onFailure(event: BusEvent, condition: Condition): void;
}

/**
 * The pause after an event's `throttles`th throttle. AWS documents its range and that it grows exponentially.
 * The factor of two and the jitter are assumed.
 */
export function backoffMs(throttles: number, chance = Math.random()): number {
  return Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (throttles - 1) * (1 + chance / 2));
}

/** Lambda's queue of asynchronous invocations for one function. Each event backs off by itself, so there is no order. */
export class EventQueue {
  readonly #wiring: Wiring;
  readonly #options: QueueOptions;

  constructor(wiring: Wiring, options: QueueOptions) {
    this.#wiring = wiring;
    this.#options = options;
  }

  /** Resolves when the function has run once, or the event has expired. Retries follow by themselves. */
  add(event: BusEvent): Promise<void> {
    const { usage, retryDelaysMs = RETRY_DELAYS_MS, backoffScale = 1 } = this.#options;
    usage.eventsReceived++;
    const expiresAtMs = performance.now() + this.#wiring.maxEventAgeMs * backoffScale;
    return this.#attempt(event, expiresAtMs, retryDelaysMs.slice(0, this.#wiring.retries));
  }

  async #attempt(event: BusEvent, expiresAtMs: number, [delayMs, ...later]: readonly number[]): Promise<void> {
    const { usage, backoffScale = 1, isThrottled, invoke, onFailure } = this.#options;
    const hasExpired = () => performance.now() > expiresAtMs;
    const fromMs = performance.now();
    for (let throttles = 1; !hasExpired() && isThrottled(); throttles++) {
      usage.throttles++;
      if (!(await this.#pause(backoffMs(throttles) * backoffScale))) return;
      usage.maxBackoffMs = Math.max(usage.maxBackoffMs, performance.now() - fromMs);
    }
    if (hasExpired()) {
      usage.eventsExpired++;
      return onFailure(event, "EventAgeExceeded");
    }
    const { kind } = await invoke(event);
    if (kind === "returned" || this.#options.stop.aborted) return;
    if (delayMs === undefined) return onFailure(event, "RetriesExhausted");
    void this.#pause(delayMs).then((goesOn) => (goesOn ? this.#attempt(event, expiresAtMs, later) : undefined));
  }

  /** False if the host has stopped. */
  #pause(ms: number): Promise<boolean> {
    return sleep(ms, true, { signal: this.#options.stop }).catch(() => false);
  }
}
