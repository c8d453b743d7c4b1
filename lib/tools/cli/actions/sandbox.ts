import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { styleText } from "node:util";
import { messageOf } from "../../../model/api/problems.ts";
import { serveDashboard } from "../../dashboard/server.ts";
import { type Milestone, runExamples } from "../../sandbox/examples.ts";
import { type Fleet, serveFleet } from "../../sandbox/fleet.ts";
import { existingClusters, gpuWorkerIndex, newClusters } from "../../sandbox/fleet-clusters.ts";
import { counted } from "../output/text.ts";

const COLOURS = {
  queued: "yellow",
  admitted: "cyan",
  placed: "blue",
  evicted: "magenta",
  finished: "green",
  failed: "red",
} as const;
const NAME_WIDTH = 15;
const STAGE_WIDTH = 9;

/** One line, after the seconds since the start. */
function say(message: string): void {
  console.log(`${styleText("dim", `${process.uptime().toFixed(1).padStart(5)}s`)}  ${message}`);
}

function sayMilestone(job: string, { stage, detail }: Milestone): void {
  const printable = detail.replace(/\p{Cc}+/gu, " ");
  say(`${job.padEnd(NAME_WIDTH)} ${styleText(COLOURS[stage], stage.padEnd(STAGE_WIDTH))} ${printable}`);
}

const quoted = (word: string): string => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** By its full path, since the one that the launcher installed is not on the user's PATH. */
function kubectl(): string {
  const candidates = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "kubectl"));
  return candidates.find((path) => existsSync(path)) ?? "kubectl";
}

function sayHowToGoOn({ manager, directory }: Fleet, hasExamples: boolean): void {
  const kinds = hasExamples ? "clusterqueues,workloads,jobs" : "multikueueclusters";
  console.log(`\nTry this in another terminal:\n`);
  console.log(`  ${quoted(kubectl())} --kubeconfig ${quoted(manager.kubeconfig)} get ${kinds}\n`);
  console.log(`The workers' kubeconfigs and the logs are in ${directory}. Ctrl-C stops the sandbox.`);
}

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

interface SandboxOptions {
  readonly once?: boolean;
  readonly examples: boolean;
  readonly workers: number;
  readonly autoscaler?: boolean;
  readonly dir?: string;
  readonly clusters?: string;
  readonly eventDelay: number;
  readonly param?: Record<string, string>;
}

interface Run {
  readonly cleanup: AsyncDisposableStack;
  readonly directory: string;
  onCrash(error: Error): void;
}

function start({ cleanup, directory, onCrash }: Run, options: SandboxOptions): Promise<Fleet> {
  const { workers, autoscaler, param: params = {} } = options;
  return serveFleet(cleanup, {
    directory,
    params,
    eventDelayMs: options.eventDelay,
    onProgress: say,
    clusters({ namespace }) {
      if (options.clusters) return existingClusters(directory);
      say(`Starting a manager and ${counted(workers, "worker")} in ${directory}`);
      say("The control planes are real. The kubelets are simulated: pods take their time, but run no image");
      if (workers) say(`worker-${gpuWorkerIndex(workers) + 1} has GPU nodes`);
      return newClusters(cleanup, { directory, namespace, workers, nodes: true, autoscaler, onCrash });
    },
  });
}

/** Returns only with `--once`. */
async function serve(run: Run, options: SandboxOptions): Promise<void> {
  const fleet = await start(run, options);
  say("Ready");
  if (!options.once) {
    const address = await serveDashboard(run.cleanup, { manager: fleet.manager.client, namespace: "default" });
    say(`The dashboard is at ${address}`);
  }
  const withExamples = options.examples && !options.clusters;
  if (withExamples) {
    say("Submitting the jobs in examples/");
    const failed = await runExamples(run.cleanup, fleet, sayMilestone);
    const verdict = failed.length
      ? `These example jobs did not succeed: ${failed.join(", ")}`
      : "Every example job succeeded";
    if (failed.length && options.once) throw new Error(`${verdict}. The logs are in ${join(run.directory, "logs")}`);
    say(verdict);
  }
  if (options.once) return;
  sayHowToGoOn(fleet, withExamples);
  await new Promise(() => undefined);
}

/** Ends the process, because a start that was cut short may still have requests and timers under way. */
export async function runSandbox(options: SandboxOptions): Promise<never> {
  if (options.clusters && !existsSync(options.clusters)) throw new Error(`${options.clusters} does not exist.`);
  const given = options.clusters ?? options.dir;
  const directory = resolve(given ?? mkdtempSync(join(tmpdir(), "berth-")));
  const cleanup = new AsyncDisposableStack();
  const ending = Promise.withResolvers<number>();
  for (const signal of STOP_SIGNALS) {
    // Stopping is the normal end of a sandbox that stays up, but a --once run that was cut short has not succeeded.
    process.on(signal, () => ending.resolve(options.once ? 128 + constants.signals[signal] : 0));
  }
  serve({ cleanup, directory, onCrash: ending.reject }, options).then(() => ending.resolve(0), ending.reject);

  const exitCode = await ending.promise.catch((error) => {
    console.error(`berth: ${messageOf(error).replace(/\s*\n\s*/g, " ")}`);
    return 1;
  });
  await cleanup.disposeAsync();
  const hasEvidence = exitCode === 1 && existsSync(join(directory, "logs"));
  if (!given && !hasEvidence) rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
  process.exit(exitCode);
}
