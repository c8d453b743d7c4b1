import { setTimeout as sleep } from "node:timers/promises";
import { scheduledEvent } from "../../lib/tools/sandbox/host/messages.ts";
import { functionDetails } from "./details.ts";
import { type Figure, figure, sum } from "./figures.ts";
import { type JobQueue, openJobQueue } from "./job-queue.ts";
import { numbered } from "./kueue-api.ts";
import { dollars, gbSeconds, MINUTES_IN_A_MONTH, type Usages, usedBetween } from "./prices.ts";
import { type Options, type OwnBerth, startBerth } from "./subject.ts";

const IDLE_MINUTES = 5;
const RUNNING = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
const SUCCEEDED = { phase: "Succeeded", conditions: [{ type: "Ready", status: "False" }] };
/** Long enough for the Job controller to report each phase on its own, and for `admit` to leave in between. */
const PHASE_MS = 2500;

/** Schedules are off, and this stands for one minute of them. */
const tick = ({ host }: OwnBerth) =>
  Promise.all(["sweep", "renew-leases", "collect-garbage"].map((name) => host.invoke(name, scheduledEvent())));

async function live(queue: JobQueue, name: string): Promise<void> {
  await queue.submit(name);
  await queue.complete(name, [RUNNING, SUCCEEDED], PHASE_MS);
  await sleep(PHASE_MS);
  await queue.remove(name);
}

async function usedBy(berth: OwnBerth, work: () => Promise<unknown>): Promise<Usages> {
  const before = berth.host.usage();
  await work();
  await berth.quiet();
  return usedBetween(before, berth.host.usage());
}

function quantities(used: Usages, count: number, per: string, details = false): Figure[] {
  const each = (read) => sum(Object.values(used).map(read)) / count;
  const counted = { invocations: "invocations", events: "eventsPublished", "HTTP requests": "httpRequests" };
  return [
    ...Object.entries(counted).map(([name, key]) =>
      figure(
        `  ${name}`,
        each((usage) => usage[key]),
        per,
      ),
    ),
    figure(
      "  CPU",
      each((usage) => usage.cpuMs + usage.coldStartCpuMs),
      `ms ${per}`,
    ),
    figure("  billed", each(gbSeconds), `GB-s ${per}`),
    ...(details ? functionDetails(used, count, per) : []),
  ];
}

export async function cost(cleanup: AsyncDisposableStack, options: Options): Promise<Figure[]> {
  const { jobs, rate, details } = options;
  const berth = await startBerth(cleanup, options, { schedules: false });
  const queue = await openJobQueue(berth, 1_000_000);
  await usedBy(berth, () => Promise.all([tick(berth), live(queue, "warm-up")]));

  const idle = await usedBy(berth, async () => {
    for (let minute = 0; minute < IDLE_MINUTES; minute++) await tick(berth).then(berth.quiet);
  });
  const lone = await usedBy(berth, () => live(queue, "lone"));

  const fromMs = performance.now();
  const startsMs: number[] = [];
  const steady = await usedBy(berth, () =>
    Promise.all(
      numbered("steady", jobs).map(async (name, index) => {
        await sleep((index * 1000) / rate);
        const ticking = index % (60 * rate) === 15 * rate && tick(berth);
        await Promise.all([live(queue, name), ticking]);
        startsMs.push((await queue.started(name)).startedAtMs);
      }),
    ),
  );
  const idleMonth = (dollars(idle) / IDLE_MINUTES) * MINUTES_IN_A_MONTH;
  return [
    figure("idle, two workers", idleMonth, "$ a month"),
    ...quantities(idle, IDLE_MINUTES, "a minute", details),
    figure("one job a minute", idleMonth + dollars(lone) * MINUTES_IN_A_MONTH, "$ a month"),
    ...quantities(lone, 1, "a job", details),
    figure(`${rate} jobs a second`, (dollars(steady) / jobs) * 1e6, "$ a million jobs"),
    figure("  started", jobs / ((Math.max(...startsMs) - fromMs) / 1000), "jobs/s"),
    ...quantities(steady, jobs, "a job", details),
  ];
}
