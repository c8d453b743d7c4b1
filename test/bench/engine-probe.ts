/** node engine-probe.ts SCENARIO SIZE: one measurement in a process of its own, so that the peak memory is its own. */
import { decide } from "../../lib/scheduling/engine/decide.ts";
import * as admission from "../admission/builders.ts";
import * as placement from "../placement/builders.ts";
import { median, sum } from "./figures.ts";

const PENDING_IN_A_QUEUE = 50;
const PASSES = 9;
const JOBS_TO_RANK = 200;
const range = (count: number) => Array.from({ length: count }, (_, index) => index);

function timeMs(work: () => unknown): number {
  const fromMs = performance.now();
  work();
  return performance.now() - fromMs;
}

/** `heldBy` gives the number of 1-CPU jobs that a queue runs already. */
function passes(queueCount: number, { cohorts, cpu, fair = false, policy = {}, heldBy = (_: number) => 0 }) {
  const flavors = { default: { cpu, memory: "100Ti" } };
  const queues = range(queueCount).map((q) =>
    admission.aQueue(`q${q}`, { cohort: `c${q % cohorts}`, flavors, ...policy }),
  );
  const jobs = range(queueCount * PENDING_IN_A_QUEUE).map((index) => {
    const place = Math.floor(index / queueCount);
    const request = {
      at: (index * 7919) % 100_003,
      priority: index % 3,
      requests: { cpu: 1 + (place % 5), memory: "1Gi" },
    };
    return admission.aJob(`j${index}`, `q${index % queueCount}`, request);
  });
  const holders = range(queueCount).flatMap((q) =>
    range(heldBy(q)).map((index) =>
      admission.aHolder(`h${q}-${index}`, `q${q}`, { priority: index % 3, reservedAt: index }),
    ),
  );
  const snapshot = admission.aSnapshot({ queues, jobs, holders, fair });
  const timesMs = range(PASSES).map(() => timeMs(() => decide(snapshot, admission.onManager())));
  return { firstMs: timesMs[0], usualMs: median(timesMs) };
}

/** Every job has a size of its own, so that no ranking is reused. Each cluster has four node shapes and ten jobs. */
function ranking(clusterCount: number) {
  const { GPU, nodes } = placement;
  const shapes = [
    nodes(10, { cpu: 16, memory: "64Gi", pods: 110 }),
    nodes(5, { cpu: 32, memory: "128Gi", pods: 110 }),
    nodes(4, { cpu: 64, memory: "512Gi", pods: 110, [GPU]: 4 }),
    nodes(4, { cpu: 96, memory: "1Ti", pods: 110, [GPU]: 8 }),
  ];
  const clusters = range(clusterCount).map((index) =>
    placement.aCluster(`c${index}`, {
      properties: { cost: `${1 + (index % 7)}` },
      status: { jobKinds: ["Job.batch"] },
      shapes,
    }),
  );
  const holders = range(10 * clusterCount).map((index) =>
    placement.holding(`c${index % clusterCount}`, { requests: { cpu: 1 + (index % 3), memory: "4Gi" } }),
  );
  const placer = placement.aPlacer({ clusters, holders });
  const timesMs = range(JOBS_TO_RANK).map((index) => {
    const job = placement.aJob({ requests: { cpu: `${4000 + index}m`, memory: "16Gi", [GPU]: 1 } });
    return timeMs(() => placer.occupy(job, job.assignment, placer.place(job, job.assignment, []).clusters[0]));
  });
  return { firstMs: timesMs[0], usualMs: sum(timesMs) / timesMs.length };
}

const preempting = { within: "LowerPriority", reclaim: "Any" };
const SCENARIOS = {
  "some fit": (size: number) => passes(size, { cohorts: size / 10, cpu: 20 }),
  "all fit, fair sharing": (size: number) => passes(size, { cohorts: 1, cpu: 1000, fair: true }),
  reclaiming: (size: number) => passes(size, { cohorts: 1, cpu: 20, policy: preempting, heldBy: (q) => (q % 2) * 40 }),
  ranking,
};

const [scenario, size] = process.argv.slice(2);
console.log(JSON.stringify({ ...SCENARIOS[scenario](Number(size)), peakMb: process.resourceUsage().maxRSS / 1024 }));
