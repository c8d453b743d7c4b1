import { type Command, Option } from "commander";
import { wholeNumber, withConnectOptions, withNamespace } from "./options.ts";

export function register(program: Command): void {
  withConnectOptions(withNamespace(program.command("logs")))
    .description("print the log of a job's pod, from whichever cluster ran it")
    .argument("<job>", "NAME or KIND/NAME")
    .option("-f, --follow", "wait for the pod to start, and print until its container ends")
    .option("--pod <name>", "this pod, in place of the oldest one that runs or else the newest")
    .option("-c, --container <name>", "this container, in place of the pod's default one")
    .option("--tail <lines>", "start this many lines before the end", wholeNumber(1, 1_000_000_000))
    .option("--timestamps", "start each line with its time")
    .addOption(new Option("-p, --previous", "the run before the container's last restart").conflicts("follow"))
    .action(async (job, options) => (await import("./actions/logs.ts")).printLogs(job, options));
}
