import type { Command } from "commander";
import { withConnectOptions, withNamespace } from "./options.ts";
import { outputOption } from "./output/format.ts";
import type { WhyOptions } from "./why-run.ts";

export function register(program: Command): void {
  withNamespace(withConnectOptions(program.command("why")))
    .description("say why a job waits and what would unblock it, or how its pods are doing")
    .argument("<job>", "its name, KIND/NAME, or the name of its Workload")
    .addOption(outputOption())
    .option("-w, --watch", "go on, and answer again after each change")
    .action(async (job: string, options: WhyOptions) => {
      const { runWhy } = await import("./why-run.ts");
      await runWhy(job, options);
    });
}
