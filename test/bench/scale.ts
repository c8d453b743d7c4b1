import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { holds } from "../../lib/model/api/conditions.ts";
import { multiKueueClusters } from "../../lib/model/api/kueue.ts";
import { eventually } from "../support/wait.ts";
import { type Figure, figure, median, percentile } from "./figures.ts";
import { openJobQueue } from "./job-queue.ts";
import { numbered } from "./kueue-api.ts";
import { type Options, startBerth } from "./subject.ts";

const SAMPLES = 9;
const WINDOWS = 6;

/** The further workers share the first two's control planes. */
export async function workers(cleanup: AsyncDisposableStack, options: Options): Promise<Figure[]> {
  const berth = await startBerth(cleanup, options, { schedules: false });
  const { client } = berth.manager;
  const queue = await openJobQueue(berth, 1000);
  const fewMs = median(await queue.oneAtATime("few", 2 * SAMPLES));
  const { items } = await client.list(multiKueueClusters);
  for (const [at, name] of numbered("further", options.workers - items.length).entries()) {
    await client.create(workerClusters, { metadata: { name }, spec: { configs: [queue.namespace] } });
    await client.create(multiKueueClusters, { metadata: { name }, spec: items[at % items.length].spec });
    await eventually(`${name} is active`, async () => holds(await client.get(multiKueueClusters, { name }), "Active"));
  }
  await berth.quiet();
  const manyMs = median(await queue.oneAtATime("many", 2 * SAMPLES));
  return [
    figure("a job's start, 2 workers", fewMs, "ms"),
    figure(`a job's start, ${options.workers} workers`, manyMs, "ms"),
  ];
}

/** The resident memory of the functions, which are this process's children that run Node. Linux only. */
function functionsMb(): number {
  const children = readFileSync(`/proc/${process.pid}/task/${process.pid}/children`, "utf8").trim().split(" ");
  const statuses = children.map((pid) => readFileSync(`/proc/${pid}/status`, "utf8"));
  const own = statuses.filter((status) => !/^Name:\s+(etcd|kube-)/.test(status));
  return Math.max(...own.map((status) => Number(/VmRSS:\s+(\d+)/.exec(status)?.[1] ?? 0))) / 1024;
}

/** Whole lives at a steady rate, with the schedules on. */
export async function stream(cleanup: AsyncDisposableStack, options: Options): Promise<Figure[]> {
  const berth = await startBerth(cleanup, options);
  const queue = await openJobQueue(berth, 1_000_000);
  await queue.oneAtATime("warm-up", 0);
  const inEach = Math.round((options.minutes * 60 * options.rate) / WINDOWS);
  const windows = [];
  let dueMs = performance.now();
  for (const window of numbered("w", WINDOWS)) {
    const lives = [];
    for (const name of numbered(window, inEach)) {
      dueMs += 1000 / options.rate;
      await sleep(Math.max(0, dueMs - performance.now()));
      lives.push(queue.live(name));
    }
    windows.push({ lives, memoryMb: functionsMb() });
  }
  const figures = [figure("rate", options.rate, "jobs/s")];
  for (const [at, { lives, memoryMb }] of windows.entries()) {
    const [title, startsMs] = [`to minute ${((at + 1) * options.minutes) / WINDOWS}`, await Promise.all(lives)];
    figures.push(
      figure(`${title}: start, median`, median(startsMs), "ms"),
      figure(`${title}: start, p95`, percentile(startsMs, 0.95), "ms"),
      figure(`${title}: largest function`, memoryMb, "MB"),
    );
  }
  return [...figures, figure("started twice", queue.startedTwice(), "jobs")];
}
