import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { type Figure, figure } from "./figures.ts";

/** ClusterQueues with 50 pending Workloads each, or clusters to rank. */
const SIZE = 1000;

async function probe(scenario: string, size: number, file = "engine-probe.ts") {
  const script = join(import.meta.dirname, file);
  return JSON.parse((await promisify(execFile)(process.execPath, [script, scenario, String(size)])).stdout);
}

export async function engine(): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const scenario of ["some fit", "all fit, fair sharing", "reclaiming", "ranking"]) {
    const tenth = await probe(scenario, SIZE / 10);
    const { firstMs, usualMs, peakMb } = await probe(scenario, SIZE);
    const [unit, usual] = scenario === "ranking" ? ["job", "mean"] : ["pass", "median"];
    figures.push(
      figure(`${scenario}: first ${unit}`, firstMs, "ms"),
      figure(`${scenario}: ${usual} ${unit}`, usualMs, "ms"),
      figure(`${scenario}: against a tenth of the input`, usualMs / tenth.usualMs, "times"),
      figure(`${scenario}: peak memory`, peakMb, "MB"),
    );
  }
  return figures;
}

/** A gang of 512 pods among so many nodes, one that has to free a rack, and 100 workers of 5,000 nodes each. */
export async function topology(): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const [scenario, ...sizes] of [
    ["placing", 1250, 2500, 5000, 10_000],
    ["preempting", 5000],
    ["fleet", 100],
  ]) {
    for (const size of sizes) {
      const { firstMs, usualMs, peakMb, storedMb } = await probe(scenario, size, "topology-probe.ts");
      const title = `${scenario}, ${size} ${storedMb ? "workers" : "nodes"}`;
      figures.push(figure(`${title}: first pass`, firstMs, "ms"), figure(`${title}: median pass`, usualMs, "ms"));
      if (storedMb)
        figures.push(figure(`${title}: stored`, storedMb, "MB"), figure(`${title}: peak memory`, peakMb, "MB"));
    }
  }
  return figures;
}
