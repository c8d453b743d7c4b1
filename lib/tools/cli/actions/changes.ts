import pMap from "p-map";
import { displayName, type ObjectKey } from "../../../model/api/meta.ts";
import { type ChangeOptions, EXIT_CODE } from "../options.ts";
import { isForPrograms, print } from "../output/format.ts";
import { printable, reasonOf, warn } from "../output/text.ts";

const CHANGES_AT_ONCE = 8;

export interface Outcome extends ObjectKey {
  readonly kind: string;
  /** Such as "stopped" or "already stopped". */
  readonly result: string;
}

export function outcome({ kind }: { readonly kind: string }, { namespace, name }: ObjectKey, result: string): Outcome {
  return { kind, namespace, name, result };
}

export function report(options: ChangeOptions, outcomes: readonly Outcome[]): Promise<void> {
  const line = (each: Outcome) =>
    printable(`${each.kind} ${displayName(each)} ${each.result}${options.dryRun ? " (dry run)" : ""}`);
  return print(options, outcomes, () => outcomes.map(line).join("\n"));
}

/** One failure stops none of the others. It is told on standard error, and the command exits with 1. */
export async function changeEach<T>(
  options: ChangeOptions,
  items: readonly T[],
  change: (item: T) => Promise<Outcome>,
): Promise<Outcome[]> {
  const attempt = (item: T) =>
    change(item).catch((error) => {
      warn(reasonOf(error));
      process.exitCode = EXIT_CODE.failed;
      return [];
    });
  const outcomes = (await pMap(items, attempt, { concurrency: CHANGES_AT_ONCE })).flat();
  if (!items.length && !isForPrograms(options)) warn("No queued job matches.");
  await report(options, outcomes);
  return outcomes;
}
