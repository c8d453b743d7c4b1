import type { Command } from "commander";
import { withChangeOptions, withNamespace } from "./options.ts";

const actions = () => import("./actions/queues.ts");

const QUEUES = "NAME, or clusterqueue/NAME, localqueue/NAME or queue/NAME for a Volcano Queue";

export function register(program: Command): void {
  withChangeOptions(withNamespace(program.command("init")))
    .description("create starter queues as large as the workers, and leave alone any object that exists")
    .option("--name <name>", "the name of the ClusterQueue and the LocalQueue", "main")
    .action(async (options) => (await import("./actions/init.ts")).init(options));

  withChangeOptions(withNamespace(program.command("close")))
    .description(
      "let the running jobs of queues finish; a Kueue queue starts no more, a Volcano Queue refuses new ones",
    )
    .argument("<queues...>", QUEUES)
    .action(async (names, options) => (await actions()).setOpen(false, names, options));

  withChangeOptions(withNamespace(program.command("open")))
    .description("open closed or stopped queues")
    .argument("<queues...>", QUEUES)
    .action(async (names, options) => (await actions()).setOpen(true, names, options));
}
