import { type Command, Option } from "commander";
import { withChangeOptions, withConnectOptions } from "./options.ts";
import { outputOption } from "./output/format.ts";

const brake = () => import("./actions/pause.ts");

export function register(program: Command): void {
  withConnectOptions(program.command("doctor"))
    .description(
      "check your credentials, the CRDs, the webhooks, the event path and each worker, and say how to fix them",
    )
    .option("-n, --namespace <name>", "where to try the webhooks with a dry run, in place of the context's namespace")
    .addOption(outputOption())
    .action(async (options) => (await import("./actions/doctor.ts")).doctor(options));

  withChangeOptions(program.command("pause"))
    .description("stop admission, eviction and garbage collection, and leave running jobs alone")
    .action(async (options) => (await brake()).setPaused(true, options));

  withChangeOptions(program.command("unpause"))
    .description("end a pause")
    .action(async (options) => (await brake()).setPaused(false, options));

  withConnectOptions(program.command("migrate"))
    .description("move a manager from Kueue to Berth, or back, without restarting its jobs")
    .addOption(new Option("--check", "list what would block the move, stop working or differ, and change nothing"))
    .addOption(new Option("--apply", "stop Kueue, and hand its queues and jobs to Berth").conflicts(["check", "back"]))
    .option("--back", "return to Kueue; with --check, only list the jobs that must finish first")
    .option("--dry-run", "the same as --check")
    .addOption(new Option("--force", "apply although something would stop working").conflicts("back"))
    .option("-n, --namespace <name>", "Kueue's namespace, if it is not kueue-system and Berth is not deployed yet")
    .addOption(outputOption())
    .action(async (options, command: Command) => {
      if (!options.check && !options.apply && !options.back) command.error("Give --check, --apply or --back.");
      await (await import("./actions/migrate.ts")).migrate(options);
    });
}
