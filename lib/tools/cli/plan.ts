import { type Command, InvalidArgumentError } from "commander";
import { outputOption } from "./output/format.ts";
import type { PlanOptions } from "./plan-run.ts";

function addNodes(text: string, earlier: PlanOptions["nodes"] = []): PlanOptions["nodes"] {
  const [, cluster, path] = /^([a-z0-9][a-z0-9.-]*)=(.+)$/s.exec(text) ?? [];
  if (!cluster || !path) throw new InvalidArgumentError("Write it as WORKER=FILE.");
  return [...earlier, { cluster, path }];
}

export function register(program: Command): void {
  program
    .command("plan")
    .description("show who would run, where, and who would be preempted, from manifests and with no cluster")
    .requiredOption("-f, --filename <files...>", "files or folders, or - for standard input")
    .option("--nodes <worker=file>", "a worker's Nodes, and the Pods on them; may be repeated", addNodes)
    .option("-n, --namespace <name>", "the namespace of objects that name none", "default")
    .option("--fair-sharing", "as if Berth were deployed with fairSharing=true")
    .addOption(outputOption())
    .action(async (options: PlanOptions) => {
      const { runPlan } = await import("./plan-run.ts");
      await runPlan(options);
    });
}
