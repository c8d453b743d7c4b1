import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { styleText } from "node:util";
import type { Fleet } from "../sandbox/fleet.ts";
import type { Milestone } from "../sandbox/milestones.ts";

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
export function say(message: string): void {
  console.log(`${styleText("dim", `${process.uptime().toFixed(1).padStart(5)}s`)}  ${message}`);
}

export function sayMilestone(job: string, { stage, detail }: Milestone): void {
  const printable = detail.replace(/\p{Cc}+/gu, " ");
  say(`${job.padEnd(NAME_WIDTH)} ${styleText(COLOURS[stage], stage.padEnd(STAGE_WIDTH))} ${printable}`);
}

const quoted = (word: string): string => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** By its full path, since the one that the launcher installed is not on the user's PATH. */
function kubectl(): string {
  const candidates = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "kubectl"));
  return candidates.find((path) => existsSync(path)) ?? "kubectl";
}

export function sayHowToGoOn({ manager, directory }: Fleet, hasExamples: boolean): void {
  const kinds = hasExamples ? "clusterqueues,workloads,jobs" : "multikueueclusters";
  console.log(`\nTry this in another terminal:\n`);
  console.log(`  ${quoted(kubectl())} --kubeconfig ${quoted(manager.kubeconfig)} get ${kinds}\n`);
  console.log(`The workers' kubeconfigs and the logs are in ${directory}. Ctrl-C stops the sandbox.`);
}
