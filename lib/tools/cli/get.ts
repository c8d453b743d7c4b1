import { type Command, InvalidArgumentError } from "commander";
import { JOB_STATES, type JobState } from "../insight/states.ts";
import type { GetOptions } from "./get/listing.ts";
import { withConnectOptions, withNamespace } from "./options.ts";
import { outputOption } from "./output/format.ts";

/** Completion goes by these. */
const ARGUMENTS = { jobs: "names", queues: "queues", clusters: "workers" };

function addStates(text: string, earlier: readonly JobState[] = []): JobState[] {
  const states = text.split(",").map((word) => {
    const state = JOB_STATES.find((each) => each.toLowerCase() === word.trim().toLowerCase());
    if (!state) throw new InvalidArgumentError(`Choose from ${JOB_STATES.join(", ")}.`);
    return state;
  });
  return [...earlier, ...states];
}

export function register(program: Command): void {
  const get = program.command("get").description("list jobs, queues or clusters");
  const list = (plural: "jobs" | "queues" | "clusters", description: string) =>
    withConnectOptions(get.command(plural).alias(plural.slice(0, -1)))
      .description(description)
      .argument(`[${ARGUMENTS[plural]}...]`, "only these")
      .option("-l, --selector <labels>", "only those whose labels match")
      .addOption(outputOption("wide", "name"))
      .option("--no-headers", "leave out the first line of the table")
      .option("-w, --watch", "go on, and print each one that changes")
      .action(async (names: string[], options: GetOptions) => {
        const { runGet } = await import("./get/run.ts");
        await runGet(plural, names, options);
      });

  withNamespace(list("jobs", "list queued jobs, each with its state, its place in line and its worker"))
    .option("-A, --all-namespaces", "look in every namespace")
    .option("--finished", "include jobs that have succeeded or failed")
    .option("--state <states>", "only those in these states, separated by commas", addStates)
    .option("--queue <name>", "only those in this LocalQueue or ClusterQueue")
    .option("--worker <name>", "only those on this worker");
  list("queues", "list ClusterQueues, each with its usage against its quota")
    .option("-n, --namespace <name>", "only those that this namespace has a LocalQueue for")
    .option("-A, --all-namespaces", "those of every namespace");
  list("clusters", "list workers, each with its health and its free room");
}
