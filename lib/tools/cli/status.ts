import type { Command } from "commander";
import { withConnectOptions } from "./options.ts";
import { outputOption } from "./output/format.ts";
import type { StatusOptions } from "./status-run.ts";

export function register(program: Command): void {
  withConnectOptions(program.command("status"))
    .description("show jobs, queues and clusters at a glance, and exit with 3 if something needs attention")
    .option("-n, --namespace <name>", "the namespace to show, if you may not read the whole manager")
    .addOption(outputOption())
    .option("-w, --watch", "go on, and show it again after each change")
    .action(async (options: StatusOptions) => {
      const { runStatus } = await import("./status-run.ts");
      await runStatus(options);
    });
}
