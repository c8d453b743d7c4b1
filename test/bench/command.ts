import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { PACKAGE_ROOT } from "../../lib/tools/sandbox/places.ts";
import { type Figure, figure, median } from "./figures.ts";
import { openJobQueue } from "./job-queue.ts";
import { numbered } from "./kueue-api.ts";
import { type Options, startBerth } from "./subject.ts";

const run = promisify(execFile);

/** `options.command`, or else the checkout as `npm install --global` leaves it. */
export async function installed(cleanup: AsyncDisposableStack, { command }: Options): Promise<string> {
  if (command) return command;
  const prefix = mkdtempSync(join(tmpdir(), "berth-bench-"));
  cleanup.defer(() => rmSync(prefix, { recursive: true, force: true }));
  await run("npm", ["pack", "--silent", "--pack-destination", prefix], { cwd: PACKAGE_ROOT });
  await run("npm", ["install", "--global", "--prefix", prefix, join(prefix, readdirSync(prefix)[0])]);
  return join(prefix, "bin/berth");
}

/** The medians of five runs, after one that fills the compile cache. */
export async function timed(...words: string[]) {
  const runs = [];
  for (const _ of numbered("run", 6)) {
    const { stderr } = await run("bash", ["-c", 'TIMEFORMAT="%R %U %S"; time "$@" >/dev/null', "-", ...words]);
    runs.push(stderr.trim().split("\n").at(-1).split(" ").map(Number));
  }
  const warm = runs.slice(1);
  return { seconds: median(warm.map(([real]) => real)), cpu: median(warm.map(([, user, system]) => user + system)) };
}

export async function command(cleanup: AsyncDisposableStack, options: Options): Promise<Figure[]> {
  const berth = await installed(cleanup, options);
  const fleet = await startBerth(cleanup, options, { workers: 1, schedules: false });
  const queue = await openJobQueue(fleet, 10);
  await queue.oneAtATime("job", 3);
  await fleet.quiet();
  const jobs = await timed(berth, "get", "jobs", "-A", "--kubeconfig", fleet.manager.kubeconfig);
  return [
    figure("Node alone", (await timed("node", "--input-type=module", "--eval", "")).cpu, "s of CPU"),
    figure("--help", (await timed(berth, "--help")).cpu, "s of CPU"),
    figure("get jobs", jobs.cpu, "s of CPU"),
  ];
}
