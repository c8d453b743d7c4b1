import { setTimeout as sleep } from "node:timers/promises";

/** Works through every item, `width` at a time, even if some fail. Then throws the first failure. */
export async function inParallel<T>(items: Iterable<T>, width: number, work: (item: T) => Promise<unknown>) {
  const queue = items[Symbol.iterator]();
  const failures: unknown[] = [];
  const lane = async () => {
    for (let next = queue.next(); !next.done; next = queue.next()) {
      await work(next.value).catch((error) => failures.push(error));
    }
  };
  await Promise.all(Array.from({ length: width }, lane));
  if (failures.length) throw failures[0];
}

/** As `Promise.all`, but nothing is still running when it rejects: Lambda freezes whatever outlives an invocation. */
export async function all<T extends readonly unknown[] | []>(
  work: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 1000;

/** Asks at least once, ever less often, and says whether the answer turned true in time. */
export async function pollUntil(waitMs: number, isSo: () => Promise<boolean>): Promise<boolean> {
  const giveUpAtMs = performance.now() + waitMs;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    if (await isSo()) return true;
    if (performance.now() + pauseMs > giveUpAtMs) return false;
    await sleep(pauseMs);
  }
}
