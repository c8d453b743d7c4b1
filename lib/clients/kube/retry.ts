import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import { hasVanished, isConflict, isPassing, retryAfterMs } from "./errors.ts";

const TIME_FOR_AN_ATTEMPT_MS = 12_000;

interface Backoff {
  readonly retries: number;
  readonly firstPauseMs: number;
  /** No attempt begins later than this. */
  readonly withinMs: number;
  isWorthIt(error: unknown): boolean;
}

/** Doubles its pause, and adds whatever `Retry-After` asks for. */
export function withBackoff<T>(
  work: (attempt: number) => Promise<T>,
  { retries, firstPauseMs, withinMs, isWorthIt }: Backoff,
): Promise<T> {
  const endMs = performance.now() + withinMs;
  return pRetry(work, {
    retries,
    minTimeout: firstPauseMs,
    randomize: true,
    async shouldRetry({ error, retryDelay }) {
      if (!isWorthIt(error) || performance.now() + retryDelay + retryAfterMs(error) > endMs) return false;
      return !retryAfterMs(error) || sleep(retryAfterMs(error), true);
    },
  });
}

/**
 * Runs a whole read-decide-write step again after a conflict, a deletion or a passing fault.
 * Lambda would retry a thrown error too, but only after a minute.
 */
export const retrying = <T>(remainingMs: () => number, step: (attempt: number) => Promise<T>): Promise<T> =>
  withBackoff(step, {
    retries: 7,
    firstPauseMs: 7,
    withinMs: remainingMs() - TIME_FOR_AN_ATTEMPT_MS,
    isWorthIt: (error) => isConflict(error) || hasVanished(error) || isPassing(error),
  });

/** For work whose lasting failure the caller can live with. What fails at once is tried again, and what hangs is not. */
export const retryingBriefly = <T>(work: () => Promise<T>, isWorthIt = isPassing): Promise<T> =>
  withBackoff(work, { retries: 2, firstPauseMs: 60, withinMs: 3000, isWorthIt });
