import type { ClusterQueue } from "../api/kueue.ts";
import { toAmount, toUnits } from "../api/quantity.ts";
import { type Dimension, passes, type UsageQuestion, type UsageRow } from "./questions.ts";
import { addWaits, countOfWaits, DAY_MS, noWaits, type Total, type Waits } from "./totals.ts";

type Figures = Pick<UsageRow, "hours" | "interruptedHours" | "failedHours" | "cost">;

interface Group {
  readonly group: UsageRow["group"];
  runs: number;
  readonly waits: Waits;
  readonly byResource: Map<string, Figures>;
}

const nothing = (): Figures => ({ hours: 0, interruptedHours: 0, failedHours: 0 });

function particularOf(total: Total, dimension: Dimension, flavor: string): string {
  if (dimension === "flavor") return flavor;
  return (dimension === "queue" ? (total.clusterQueue ?? total.queue) : total[dimension]) ?? "";
}

function groupsOf(totals: Iterable<Total>, question: UsageQuestion): Group[] {
  const { by, firstDay, lastDay, resource: only } = question;
  const groups = new Map<string, Group>();
  for (const total of totals) {
    const usage = only ? total.usage.filter(({ resource }) => resource === only) : total.usage;
    if (total.day < firstDay || total.day > lastDay || !passes(question, total) || (only && !usage.length)) continue;
    const parts =
      by.includes("flavor") && usage.length ? Map.groupBy(usage, (each) => each.flavor) : [["", usage] as const];
    for (const [flavor, uses] of parts) {
      const values = by.map((dimension) => particularOf(total, dimension, flavor));
      const key = JSON.stringify(values);
      const sum: Group = groups.get(key) ?? {
        group: Object.fromEntries(by.map((dimension, at) => [dimension, values[at]])),
        ...{ runs: 0, waits: noWaits(), byResource: new Map() },
      };
      groups.set(key, sum);
      sum.runs += total.runs;
      addWaits(sum.waits, total.toStart);
      for (const { resource, seconds, cost } of uses) {
        const figures = sum.byResource.get(resource) ?? nothing();
        sum.byResource.set(resource, figures);
        figures.hours += seconds / 3600;
        if (total.outcome === "Failed") figures.failedHours += seconds / 3600;
        if (total.outcome === "Preempted" || total.outcome === "Evicted") figures.interruptedHours += seconds / 3600;
        if (cost !== undefined) figures.cost = (figures.cost ?? 0) + cost;
      }
    }
  }
  return [...groups].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, group]) => group);
}

function nominalOf({ spec }: ClusterQueue, resource: string, flavor: string | undefined): number {
  const quotas = (spec.resourceGroups ?? [])
    .flatMap(({ flavors }) => flavors.filter(({ name }) => flavor === undefined || name === flavor))
    .flatMap(({ resources }) => resources.filter(({ name }) => name === resource));
  return quotas.reduce((sum, { nominalQuota }) => sum + toUnits(resource, toAmount(resource, nominalQuota)), 0);
}

/** A row for each group and resource. A group whose jobs never started has one without a resource. */
export function usageRows(
  totals: Iterable<Total>,
  question: UsageQuestion,
  queues: readonly ClusterQueue[],
  nowMs: number,
): UsageRow[] {
  const byName = new Map(queues.map((each) => [each.metadata.name, each]));
  return groupsOf(totals, question).flatMap(({ group, runs, waits, byResource }): UsageRow[] => {
    const started = countOfWaits(waits);
    const waited = started ? { meanWaitSeconds: waits.seconds / started, longestWaitSeconds: waits.longest } : {};
    if (!byResource.size) return [{ group, runs, ...waited, ...nothing() }];
    const [fromMs, lastMs] = [Date.parse(group.day ?? question.firstDay), Date.parse(group.day ?? question.lastDay)];
    const periodHours = (Math.min(nowMs, lastMs + DAY_MS) - fromMs) / 3_600_000;
    const queue = byName.get(group.queue ?? "");
    return [...byResource]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([resource, figures]) => {
        const offered = queue && nominalOf(queue, resource, group.flavor) * periodHours;
        return {
          group,
          runs,
          ...waited,
          resource,
          ...figures,
          utilisation: offered ? figures.hours / offered : undefined,
        };
      });
  });
}
