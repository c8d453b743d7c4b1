import { setTimeout as sleep } from "node:timers/promises";
import type { FleetSource } from "../../insight/source.ts";
import { isForPrograms, type OutputOptions, printNext } from "./format.ts";

/** The bounds of the pause between two drawings. Some reasons change with time alone. */
const USUAL_PACE = { leastMs: 250, mostMs: 20_000 };
/** A job that finishes leaves one watch a moment before it appears in another. */
const SETTLE_MS = 100;

/** Draws now and after changes, resting at least as long as a drawing took. It ends only by throwing. */
export async function redraw(source: FleetSource, draw: () => Promise<void>, pace = USUAL_PACE): Promise<never> {
  const stop = new AbortController();
  let changed = Promise.withResolvers<void>();
  let failure: { readonly error: unknown } | undefined;
  source
    .follow(stop.signal, () => changed.resolve())
    .catch((error: unknown) => {
      failure = { error };
      changed.resolve();
    });
  try {
    while (!failure) {
      changed = Promise.withResolvers();
      const fromMs = performance.now();
      await draw();
      const due = setTimeout(changed.resolve, pace.mostMs);
      await sleep(Math.max(pace.leastMs, performance.now() - fromMs));
      await changed.promise;
      clearTimeout(due);
      await sleep(SETTLE_MS);
    }
    throw failure.error;
  } finally {
    stop.abort();
  }
}

/** Prints the whole answer whenever it differs from the last. A terminal shows only the newest. */
export function reprint<Data>(
  source: FleetSource,
  options: OutputOptions,
  read: () => Promise<Data>,
  render: (data: Data) => string,
  pace = USUAL_PACE,
): Promise<never> {
  let last: string | undefined;
  async function draw(): Promise<void> {
    const data = await read();
    const current = JSON.stringify(data);
    if (current === last) return;
    if (!isForPrograms(options)) console.clear();
    await printNext(options, data, () => `${render(data)}\n`);
    last = current;
  }
  return redraw(source, draw, pace);
}
