import { type Command, InvalidArgumentError, Option } from "commander";
import type { SandboxOptions } from "./sandbox-run.ts";

const MAX_WORKERS = 10;
const MAX_EVENT_DELAY_MS = 60_000;

const wholeNumberUpTo =
  (max: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from 0 to ${max}.`);
  };

function addParameter(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined) throw new InvalidArgumentError("Write it as name=value.");
  return { ...earlier, [name]: value };
}

function folder(text: string): string {
  if (text) return text;
  throw new InvalidArgumentError("Give the path of a folder.");
}

export function register(program: Command): void {
  const clusters = new Option("--clusters <dir>", "serve the running clusters whose kubeconfigs are in this folder")
    .argParser(folder)
    .conflicts(["workers", "dir"]);
  program
    .command("sandbox")
    .description("run Berth on this machine, with real control planes and simulated kubelets")
    .option("--once", "exit when the example jobs are over, with 1 if one did not succeed")
    .option("--no-examples", "create no queues and submit no jobs")
    .option("--workers <count>", "how many worker clusters to start", wholeNumberUpTo(MAX_WORKERS), 2)
    .option("--dir <dir>", "keep kubeconfigs, state and logs here (default: a temporary folder)", folder)
    .addOption(clusters)
    .option(
      "--event-delay <ms>",
      "delay each event by this much on average, and so out of order",
      wholeNumberUpTo(MAX_EVENT_DELAY_MS),
      0,
    )
    .option("--param <name=value>", "a parameter of serverless deploy; may be repeated", addParameter)
    .action(async (options: SandboxOptions, command: Command) => {
      if (options.examples && options.workers === 0) command.error("The examples need a worker. Add --no-examples.");
      // Loaded late, so that other commands do not pay for it.
      const { runSandbox } = await import("./sandbox-run.ts");
      await runSandbox(options);
    });
}
