import { applyMove } from "../../migrate/apply.ts";
import { checkReturn, moveBack } from "../../migrate/back.ts";
import { checkMove, withKueuesOrigin } from "../../migrate/check.ts";
import type { Effect, Finding } from "../../migrate/finding.ts";
import { openDeployment } from "../connect.ts";
import { type ChangeOptions, EXIT_CODE } from "../options.ts";
import { isForPrograms, print } from "../output/format.ts";
import { type Column, counted, printable, type Style, table, warn } from "../output/text.ts";

interface Options extends ChangeOptions {
  readonly check?: boolean;
  readonly back?: boolean;
  readonly force?: boolean;
}

const STYLES: Readonly<Record<Effect, Style>> = { Blocks: "red", Stops: "red", Differs: "yellow" };
const COLUMNS: readonly Column<Finding>[] = [
  { title: "EFFECT", cell: ({ effect }) => effect, style: ({ effect }) => STYLES[effect] },
  { title: "OBJECT", cell: ({ object }) => object },
  { title: "WHAT", cell: ({ message }) => message },
];

export async function migrate(options: Options): Promise<void> {
  const access = await openDeployment({ ...options, dryRun: false }, options.namespace);
  const move = await withKueuesOrigin({ ...access, isDeployed: access.info !== undefined });
  const findings = await (options.back ? checkReturn(move) : checkMove(move));
  await print(options, findings, () => (findings.length ? table(COLUMNS, findings) : "Nothing is in the way."));

  const count = (wanted: Effect) => findings.filter(({ effect }) => effect === wanted).length;
  if (options.check || options.dryRun) {
    if (count("Blocks") || count("Stops")) process.exitCode = EXIT_CODE.needsAttention;
    return;
  }
  if (count("Blocks")) throw new Error(`Nothing was changed: ${counted(count("Blocks"), "thing")} in the way.`);
  if (count("Stops") && !options.force)
    throw new Error(
      `Nothing was changed: ${counted(count("Stops"), "thing")} would stop working. --force accepts that.`,
    );
  const progress = isForPrograms(options) ? warn : (message: string) => console.log(printable(message));
  await (options.back ? moveBack(move, progress) : applyMove(move, progress));
}
