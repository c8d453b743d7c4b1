import type { Command } from "commander";
import { DIMENSIONS, OUTCOMES } from "../../../model/history/choices.ts";
import { addVariable, someOf, wholeNumber, withChangeOptions, withConnectOptions, withNamespace } from "../options.ts";
import { outputOption } from "../output/format.ts";

const withFilters = (command: Command): Command =>
  withConnectOptions(withNamespace(command))
    .option("-A, --all-namespaces", "look in every namespace")
    .option("--queue <name>", "only runs in this LocalQueue or ClusterQueue")
    .option("--user <name>", "only those that this user submitted")
    .option("--cluster <name>", "only those on this worker")
    .option("--outcome <outcomes>", "only those with these outcomes, separated by commas", someOf(OUTCOMES))
    .option("--since <time>", "from this time on, such as 7d, yesterday or 2030-03-03, in UTC")
    .option("--until <time>", "up to this time; a day or month is included");

export function addHistoryCommands(program: Command): void {
  withFilters(program.command("history"))
    .description("list runs, newest first, also of jobs that have been deleted")
    .argument("[name]", "only the runs of jobs of this name")
    .option("--limit <count>", "list so many at most (default: 100 in a table, else 100000)", wholeNumber(1, 1_000_000))
    .addOption(outputOption("wide", "csv"))
    .action(async (job, options) => (await import("../actions/history.ts")).runHistory(job, options));

  withFilters(program.command("usage"))
    .description("report resource-hours, cost and waits for whole days, by default of this month")
    .option("--by <groups>", `some of ${DIMENSIONS.join(", ")} (default: queue)`, someOf(DIMENSIONS))
    .option("--resource <name>", "only this resource, such as nvidia.com/gpu")
    .addOption(outputOption("csv", "focus"))
    .action(async (options) => (await import("../actions/history.ts")).runUsage(options));

  withChangeOptions(withNamespace(program.command("rerun")))
    .description("submit a job from the history again")
    .argument("<name>", "the name that it had")
    .option("--name <name>", "the new job's name, in place of the old one with a suffix")
    .option("--env <NAME=VALUE>", "the value of one of its environment variables", addVariable)
    .action(async (job, options) => (await import("../actions/history.ts")).rerun(job, options));
}
