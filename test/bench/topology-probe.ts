/** node topology-probe.ts SCENARIO SIZE: one measurement in a process of its own, so that the peak memory is its own. */
import { aQueue } from "../admission/builders.ts";
import { GPU } from "../placement/builders.ts";
import { admitGangs, aGang, aNode, aPod, gpuQuota, holdingHosts, slicesFor } from "../topology/racks.ts";
import { median, sum } from "./figures.ts";

const PASSES = 15;
const range = (count: number) => Array.from({ length: count }, (_, index) => index);
const hostOf = (index: number) => `ip-10-${index >> 8}-${index & 255}-7.ec2.internal`;

/** Racks of 16 hosts of 8 GPUs, in blocks of 16 racks. Each node has 25 labels, and each seventh a stranger's pod. */
function slices(cluster: string, nodeCount: number) {
  const common = Object.fromEntries(range(19).map((label) => [`example.com/label-${label}`, `value-${label}`]));
  const nodes = range(nodeCount).map((index) => {
    const labels = { ...common, zone: `z${index % 3}`, id: `i-${(index * 2654435761).toString(16)}` };
    return aNode(`b${index >> 8}/r${index >> 4}/${hostOf(index)}`, 8, { labels });
  });
  const strangers = range(nodeCount).flatMap((index) =>
    index % 7 ? [] : aPod(hostOf(index), { [GPU]: 1 + (index % 4) }),
  );
  return slicesFor(cluster, nodes, strangers);
}

/** Whole passes of the engine. The first also decodes the slices, and runs on code that is not yet compiled. */
function passes(world, outcome: "hosts" | "victims") {
  const timesMs = range(PASSES).map(() => {
    const fromMs = performance.now();
    if (!admitGangs(world).job[outcome]?.length) throw new Error(`The gang got no ${outcome}.`);
    return performance.now() - fromMs;
  });
  return { firstMs: timesMs[0], usualMs: median(timesMs) };
}

const GANG = { pods: 512, gpus: 1, priority: 1, required: "block", slices: [["host", 4]] };

/** A job on each of these hosts takes four of its GPUs. */
const running = (hosts: number[]) => hosts.map((index) => holdingHosts(`h${index}`, [hostOf(index)], { gpus: 4 }));

const SCENARIOS = {
  placing: (size: number) => {
    const holders = running(range(size).filter((index) => index % 5 === 0));
    return passes(
      { clusters: { east: { slices: slices("east", size) } }, holders, jobs: [aGang("job", GANG)] },
      "hosts",
    );
  },
  preempting: (size: number) => {
    const queues = [aQueue("team", { flavors: { gpu: gpuQuota(1_000_000) }, within: "LowerPriority" })];
    const jobs = [aGang("job", { pods: 12, gpus: 8, priority: 1, required: "rack" })];
    return passes(
      { clusters: { east: { slices: slices("east", size) } }, holders: running(range(size)), queues, jobs },
      "victims",
    );
  },
  fleet: (size: number) => {
    const one = slices("east", 5000);
    const clusters = Object.fromEntries(range(size).map((at) => [`w${at}`, { slices: structuredClone(one) }]));
    const storedMb = (size * sum(one.map(({ spec }) => spec.nodes.length))) / 2 ** 20;
    return { ...passes({ clusters, jobs: [aGang("job", GANG)] }, "hosts"), storedMb };
  },
};

const [scenario, size] = process.argv.slice(2);
console.log(JSON.stringify({ ...SCENARIOS[scenario](Number(size)), peakMb: process.resourceUsage().maxRSS / 1024 }));
