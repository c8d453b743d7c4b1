import { type Command, Option } from "commander";
import { wholeNumber, withSelection } from "./options.ts";

const actions = () => import("./actions/jobs.ts");

const JOBS = "jobs, as NAME or KIND/NAME";
const JOBS_OR_QUEUES = `${JOBS}; or workload/NAME, clusterqueue/NAME or localqueue/NAME`;
const LARGEST_PRIORITY = 2 ** 31 - 1;

export function register(program: Command): void {
  withSelection(program.command("stop"))
    .description("take jobs out of their queue and end their pods, or do so to all jobs of a queue")
    .argument("[names...]", JOBS_OR_QUEUES)
    .action(async (names, options) => (await actions()).setActive(false, names, options));

  withSelection(program.command("resume"))
    .description("queue stopped jobs again, or start a stopped queue")
    .argument("[names...]", JOBS_OR_QUEUES)
    .action(async (names, options) => (await actions()).setActive(true, names, options));

  withSelection(program.command("cancel"))
    .description("delete jobs that have not finished, wherever they run")
    .argument("[names...]", JOBS)
    .action(async (names, options) => (await actions()).cancel(names, options));

  withSelection(program.command("prioritize"))
    .description("change the priority of jobs")
    .argument("[names...]", JOBS)
    .option("--class <name>", "a WorkloadPriorityClass")
    .addOption(
      new Option("--priority <number>", "a priority, for jobs that name no WorkloadPriorityClass")
        .argParser(wholeNumber(-LARGEST_PRIORITY, LARGEST_PRIORITY))
        .conflicts("class"),
    )
    .action(async (names, options, command: Command) => {
      if (options.class === undefined && options.priority === undefined) command.error("Give --class or --priority.");
      await (await actions()).prioritize(names, options);
    });
}
