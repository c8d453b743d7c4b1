import { setTimeout as sleep } from "node:timers/promises";
import { inParallel } from "../../lib/clients/async.ts";
import { eventually } from "../support/wait.ts";
import { functionDetails, requestDetails } from "./details.ts";
import { type Figure, figure, median, percentile, sum } from "./figures.ts";
import { openJobQueue } from "./job-queue.ts";
import { KUEUE_API, mergePatch, numbered } from "./kueue-api.ts";
import { type Usages, usedBetween } from "./prices.ts";
import { concernsDispatch, countRequests, isRead, total } from "./requests.ts";
import { type Options, openSubject, type Subject } from "./subject.ts";

const AMPLE_CPU = 1_000_000;
const SINGLE_JOBS = 20;
const SUBMITTERS = 16;
/** Requests that follow the last start belong to the burst too. */
const AFTERMATH_MS = 10_000;
const JOBS_IN_LINE = 8;
/** Kueue orders a queue by creation time, which has whole seconds. */
const BETWEEN_SUBMISSIONS_MS = 1100;
const RUN_MS = 2000;

/** How evenly a burst was served, and how much of it Lambda turned away. */
function tailFigures(waitsMs: readonly number[], used: Usages): Figure[] {
  const waits = Object.entries({ median: 0.5, p90: 0.9, longest: 1 }).map(([name, fraction]) =>
    figure(`wait, ${name}`, percentile(waitsMs, fraction) / 1000, "s"),
  );
  const throttled = Object.entries(used).filter(([, { throttles }]) => throttles > 0);
  return [
    ...waits,
    figure("throttles", sum(throttled.map(([, { throttles }]) => throttles))),
    ...throttled.map(([name, { throttles }]) => figure(`  ${name}`, throttles)),
  ];
}

async function burstOn(subject: Subject, queue, { jobs, details }: Options): Promise<Figure[]> {
  const names = numbered("burst", jobs);
  const served = await countRequests([subject.manager, ...subject.workers]);
  const usedBefore = subject.host?.usage() ?? {};
  const fromMs = performance.now();
  const submittedAtMs = new Map<string, number>();
  await inParallel(names, SUBMITTERS, (name) =>
    queue.submit(name).then(() => submittedAtMs.set(name, performance.now())),
  );
  let lastMs = fromMs;
  const waitsMs: number[] = [];
  for (const [name, atMs] of submittedAtMs) {
    const { startedAtMs } = await queue.started(name);
    lastMs = Math.max(lastMs, startedAtMs);
    waitsMs.push(startedAtMs - atMs);
  }
  await sleep(AFTERMATH_MS);
  const requests = await served();
  const counted = requests.filter(concernsDispatch);
  const used = usedBetween(usedBefore, subject.host?.usage() ?? {});
  return [
    figure("burst size", jobs, "jobs"),
    figure("burst", jobs / ((lastMs - fromMs) / 1000), "jobs/s"),
    figure("writes", total(counted.filter((each) => !isRead(each))) / jobs, "a job"),
    figure("reads", total(counted.filter(isRead)) / jobs, "a job"),
    ...tailFigures(waitsMs, used),
    ...(details ? [...requestDetails(requests, jobs, "a job"), ...functionDetails(used, jobs, "a job")] : []),
  ];
}

export async function dispatch(cleanup: AsyncDisposableStack, options: Options): Promise<Figure[]> {
  const subject = await openSubject(cleanup, options);
  const ample = await openJobQueue(subject, AMPLE_CPU);
  const singlesMs = await ample.oneAtATime("single", SINGLE_JOBS);
  const burstFigures = await burstOn(subject, ample, options);

  const full = await openJobQueue(subject, 1);
  const line = numbered("line", JOBS_IN_LINE);
  for (const name of line) await full.submit(name).then(() => sleep(BETWEEN_SUBMISSIONS_MS));
  const handoversMs: number[] = [];
  for (const [index, next] of line.slice(1).entries()) {
    await full.started(line[index]);
    await sleep(RUN_MS);
    const completedAtMs = await full.complete(line[index]);
    handoversMs.push((await full.started(next)).startedAtMs - completedAtMs);
  }
  return [
    figure("single job, median", median(singlesMs), "ms"),
    figure("single job, p95", percentile(singlesMs, 0.95), "ms"),
    ...burstFigures,
    figure("handover, median", median(handoversMs), "ms"),
    figure("started twice", ample.startedTwice() + full.startedTwice(), "jobs"),
  ];
}

/** The burst of `dispatch` alone, after two jobs that warm the path. */
export async function burst(cleanup: AsyncDisposableStack, options: Options): Promise<Figure[]> {
  const subject = await openSubject(cleanup, options);
  const ample = await openJobQueue(subject, AMPLE_CPU);
  await ample.oneAtATime("single", 0);
  return [...(await burstOn(subject, ample, options)), figure("started twice", ample.startedTwice(), "jobs")];
}

/** Jobs wait in a queue without quota, which is then given enough for all of them. */
export async function opening(cleanup: AsyncDisposableStack, options: Options): Promise<Figure[]> {
  const subject = await openSubject(cleanup, options);
  const queue = await openJobQueue(subject, 0);
  const path = `${KUEUE_API}/clusterqueues/${queue.namespace}`;
  const read = () => subject.manager.client.json("GET", path);
  const names = numbered("waiting", options.jobs);
  await inParallel(names, SUBMITTERS, queue.submit);
  await eventually("every job waits", async () => (await read()).status.pendingWorkloads === names.length, 900);
  const { resourceGroups } = (await read()).spec;
  resourceGroups[0].flavors[0].resources[0].nominalQuota = AMPLE_CPU;

  const usedBefore = subject.host?.usage() ?? {};
  const fromMs = performance.now();
  await mergePatch(subject.manager, path, { spec: { resourceGroups } });
  const waitsMs: number[] = [];
  for (const name of names) waitsMs.push((await queue.started(name)).startedAtMs - fromMs);
  const used = usedBetween(usedBefore, subject.host?.usage() ?? {});
  return [...tailFigures(waitsMs, used), figure("started twice", queue.startedTwice(), "jobs")];
}
