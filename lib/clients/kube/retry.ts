import { setTimeout as sleep } from "node:timers/promises";
import { hasVanished, isConflict, isPassing, retryAfterMs } from "./errors.ts";

const MOST_ATTEMPTS = 8;
const FIRST_PAUSE_MS = 10;
const TIME_FOR_AN_ATTEMPT_MS = 12_000;
const MOST_QUICK_ATTEMPTS = 3;
const QUICK_FOR_MS = 3000;
const QUICK_PAUSE_MS = 50;

/**
 * Runs a whole read-decide-write step again after a conflict, a deletion or a passing fault.
 * Lambda would retry a thrown error too, but only after a minute.
 */
export async function retrying<T>(remainingMs: () => number, step: (attempt: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await step(attempt);
    } catch (error) {
      const worthIt = isConflict(error) || hasVanished(error) || isPassing(error);
      const pauseMs = retryAfterMs(error) + FIRST_PAUSE_MS * 2 ** (attempt - 1) * (0.5 + Math.random());
      if (!worthIt || attempt === MOST_ATTEMPTS || remainingMs() - pauseMs < TIME_FOR_AN_ATTEMPT_MS) throw error;
      await sleep(pauseMs);
    }
  }
}

/** For work whose lasting failure the caller can live with. What fails at once is tried again, and what hangs is not. */
export async function retryingBriefly<T>(work: () => Promise<T>, isWorthIt = isPassing): Promise<T> {
  const giveUpAtMs = performance.now() + QUICK_FOR_MS;
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      const pauseMs = Math.max(QUICK_PAUSE_MS * attempt ** 2, retryAfterMs(error));
      if (!isWorthIt(error) || attempt === MOST_QUICK_ATTEMPTS || performance.now() + pauseMs > giveUpAtMs) throw error;
      await sleep(pauseMs);
    }
  }
}
