import { readFileSync, writeFileSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../../lib/model/api/problems.ts";
import { backlog } from "./backlog.ts";
import { baseline } from "./baseline.ts";
import { chart } from "./chart.ts";
import { coldStart } from "./cold-start.ts";
import { command } from "./command.ts";
import { cost } from "./cost.ts";
import { burst, dispatch, opening } from "./dispatch.ts";
import { engine, topology } from "./engine.ts";
import { estimates } from "./estimates.ts";
import { type Figure, table } from "./figures.ts";
import { history } from "./history.ts";
import { stream, workers } from "./scale.ts";
import { stored } from "./stored.ts";

const PARTS = {
  dispatch,
  burst,
  opening,
  baseline,
  backlog,
  cost,
  stored,
  workers,
  stream,
  command,
  engine,
  topology,
  history,
  estimates,
  "cold-start": coldStart,
};
const FOR_ANY_FLEET = ["dispatch", "burst", "opening", "baseline"];

const numberThat = (rule: string, isValid: (value: number) => boolean) => (given: string) => {
  if (!given || !isValid(Number(given))) throw new InvalidArgumentError(`It must be ${rule}.`);
  return Number(given);
};
const count = numberThat("a whole number above 0", (value) => Number.isInteger(value) && value > 0);
const delay = numberThat("from 0 to 10000", (value) => value >= 0 && value <= 10_000);
const rate = numberThat("above 0", (value) => value > 0);
const fraction = numberThat("above 0 and at most 1", (value) => value > 0 && value <= 1);

let cleanup = new AsyncDisposableStack();

async function fail(error: unknown): Promise<never> {
  console.error(`bench: ${messageOf(error)}`);
  await cleanup.disposeAsync();
  process.exit(1);
}

async function run(asked: string[], options): Promise<void> {
  const possible = options.fleet ? FOR_ANY_FLEET : Object.keys(PARTS);
  const names = asked.length
    ? asked
    : possible.filter((name) => name !== "burst" && (name !== "estimates" || options.trace));
  const impossible = names.find((name) => !possible.includes(name));
  if (impossible) throw new Error(`${impossible} measures a Berth that it starts itself. Leave out --fleet.`);
  const machine = `${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}`;
  const parts: Record<string, Figure[]> = {};
  try {
    for (const name of names) {
      console.error(`Measuring ${name}`);
      cleanup = new AsyncDisposableStack();
      parts[name] = await PARTS[name](cleanup, options);
      if (options.json) writeFileSync(options.json, JSON.stringify({ label: options.label, machine, parts }, null, 2));
      await cleanup.disposeAsync();
    }
  } finally {
    if (Object.keys(parts).length) console.log(`${options.label} on ${machine}\n${table(parts)}`);
  }
}

const program = new Command("npm run bench --")
  .description("Measures Berth, each part on new control planes. docs/performance.md has the method.")
  .addArgument(new Argument("[parts...]", "all but burst if none is named").choices(Object.keys(PARTS)))
  .addOption(
    new Option("--fleet <folder>", "measure whatever serves its manager.kubeconfig and worker-N.kubeconfig").conflicts([
      "clusters",
      "eventDelay",
    ]),
  )
  .option("--allow-remote", "let --fleet name clusters that are not on this machine")
  .option("--clusters <folder>", "start Berth on the clusters in this folder")
  .option("--event-delay <ms>", "delay every event", delay, 0)
  .option("--jobs <count>", "jobs in the burst, and in the steady stream of cost", count, 300)
  .option("--rate <number>", "jobs a second in cost and stream", rate, 2)
  .option("--minutes <count>", "how long stream runs", count, 30)
  .option("--stored <count>", "Jobs in stored", count, 10_000)
  .option("--unfinished <fraction>", "the share of them that wait", fraction, 0.1)
  .option("--kilobytes <count>", "what their variables add to each", count, 17)
  .option("--workers <count>", "workers in workers", count, 100)
  .option("--command <file>", "an installed berth, for command and stored")
  .option("--waiting <count>", "Workloads in the backlog", count, 10_000)
  .option("--runs <count>", "runs in the history", count, 1_000_000)
  .option("--trace <file>", "the SWF file for estimates")
  .option("--cpus <count>", "its processors", count, 100)
  .option("--scale <fraction>", "the share of the baseline's 15,000 Workloads to run", fraction, 1)
  .option("--details", "break requests down by kind, and usage by function")
  .option("--json <file>", "also write the figures to this file")
  .option("--label <text>", "what is measured, for the table and the chart", "Berth")
  .action(run);

program
  .command("chart <results...>")
  .description("print an SVG that compares the dispatch figures in files from --json")
  .action((files: string[]) => {
    process.stdout.write(chart(files.map((file) => JSON.parse(readFileSync(file, "utf8")))));
  });

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => fail(new Error(`Stopped by ${signal}.`)));
process.on("unhandledRejection", (error) => cleanup.disposed || fail(error));
await program.parseAsync().catch(fail);
process.exit();
