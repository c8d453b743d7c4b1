import { setTimeout as sleep } from "node:timers/promises";

const LONGEST_WAIT_MS = 120_000;
const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 1000;

/** Asks until `obstacle` gives nothing. Throws the last obstacle if that takes over two minutes. */
export async function waitUntilClear(obstacle: () => Promise<string | undefined>): Promise<void> {
  const giveUpAtMs = performance.now() + LONGEST_WAIT_MS;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    const found = await obstacle();
    if (found === undefined) return;
    if (performance.now() > giveUpAtMs) throw new Error(`After ${LONGEST_WAIT_MS / 1000} s, ${found}.`);
    await sleep(pauseMs);
  }
}
