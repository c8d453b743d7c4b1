import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../lib/model/api/problems.ts";

const POLL_MS = 100;

/** Gives the first truthy value of `probe`. A throw counts as "not yet", and the last one explains a timeout. */
export async function eventually<T>(what: string, probe: () => T | Promise<T>, seconds = 60): Promise<NonNullable<T>> {
  const endMs = Date.now() + seconds * 1000;
  for (; ; await sleep(POLL_MS)) {
    // The last probe begins after the time is up, so that a probe that stalls cannot use it all.
    const isLast = Date.now() >= endMs;
    let why = "";
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      why = `: ${messageOf(error)}`;
    }
    if (isLast) throw new Error(`Not within ${seconds} s: ${what}${why}`);
  }
}
