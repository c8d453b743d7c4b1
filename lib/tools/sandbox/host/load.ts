import { cpus } from "node:os";

const MEASURE_OVER_MS = 250;
const SATURATED_BELOW = 0.1;

function sample() {
  const times = cpus().map((cpu) => cpu.times);
  const idleMs = times.reduce((sum, { idle }) => sum + idle, 0);
  return { atMs: performance.now(), idleMs, cores: times.length };
}

let last = sample();
let saturated = false;

/** Whether the machine's cores had next to no idle time since this was last worked out. */
export function isSaturated(): boolean {
  if (performance.now() - last.atMs < MEASURE_OVER_MS) return saturated;
  const now = sample();
  saturated = now.idleMs - last.idleMs < SATURATED_BELOW * now.cores * (now.atMs - last.atMs);
  last = now;
  return saturated;
}
