import { conditionOf, type Verdict, withVerdicts } from "../../model/api/conditions.ts";
import type { ClusterQueue } from "../../model/api/kueue.ts";
import { reportedJobs } from "../../model/api/kueue.ts";
import { type Amounts, formatAmount, formatAmounts, toAmount } from "../../model/api/quantity.ts";
import type { Queue, QueueStatus } from "../../model/api/volcano.ts";
import { projectedName } from "../../scheduling/volcano/projected.ts";
import { addAmounts, quotaOf } from "../../scheduling/volcano/quota-fields.ts";
import { nameOf } from "../../scheduling/volcano/tree.ts";
import type { Observed } from "./observe.ts";
import type { Projection } from "./project.ts";
import { changedFields } from "./writes.ts";

const total = <T>(items: readonly T[], count: (item: T) => number | undefined): number =>
  items.reduce((sum, item) => sum + (count(item) ?? 0), 0);

function heldBy({ status }: ClusterQueue): Amounts[] {
  const held = (status?.flavorsReservation ?? []).flatMap(({ resources }) => resources);
  const amounts = held.map(({ name, total = 0 }) => [name, toAmount(name, total)] as const);
  return amounts.filter(([, amount]) => amount > 0n).map(([name, amount]) => ({ [name]: amount }));
}

function describePool({ capacity }: Observed, root: Queue): string {
  const stated = quotaOf(root, "capability");
  const spell = (entries: [string, bigint][]) =>
    entries.map(([resource, amount]) => `${formatAmount(resource, amount)} ${resource}`).join(", ");
  const found = spell(Object.entries(capacity.amounts).filter(([resource]) => stated[resource] === undefined));
  const parts = [
    ...(Object.keys(stated).length ? [`${spell(Object.entries(stated))} from spec.capability`] : []),
    `${found || "no figure"} from ${capacity.source}`,
  ];
  return `The pool has ${parts.join(", and ")}. Other resources have no limit until spec.capability states one.`;
}

function readiness(seen: Observed, { tree, obstacles }: Projection, queue: Queue): Verdict {
  const type = "Ready";
  const obstacle = obstacles.get(nameOf(queue));
  if (obstacle) return { type, holds: false, ...obstacle };
  if (queue === tree.root) return { type, holds: true, reason: "Projected", message: describePool(seen, queue) };
  const name = projectedName(nameOf(queue));
  const clusterQueue = seen.clusterQueues.find(({ metadata }) => metadata.name === name);
  if (tree.isLeaf(queue) && !clusterQueue) {
    const message = `ClusterQueue ${name} does not exist yet. If that lasts, the log of reconcile-queue says why.`;
    return { type, holds: false, reason: "NotProjected", message };
  }
  const active = clusterQueue && conditionOf(clusterQueue, "Active");
  if (active?.status === "False") {
    return { type, holds: false, reason: active.reason, message: `ClusterQueue ${name}: ${active.message}` };
  }
  const message = `It is served as ${tree.isLeaf(queue) ? "ClusterQueue" : "Cohort"} ${name}.`;
  return { type, holds: true, reason: "Projected", message };
}

function grant({ quotas }: Projection, queue: Queue): Verdict {
  const type = "QuotaGranted";
  const shortfalls = quotas.shortfallsOf(queue).join(", and ");
  if (!shortfalls) return { type, holds: true, reason: "InFull", message: "It gets the quota that it states." };
  const message = `It gets only ${shortfalls}. Lower the figures, or enlarge the pool that Queue root reports.`;
  return { type, holds: false, reason: "PoolTooSmall", message };
}

/** The status of a Queue, counting the queues below it too. It depends on no earlier state. */
export function statusOf(seen: Observed, projection: Projection, queue: Queue, nowMs: number): QueueStatus {
  const { tree } = projection;
  const { census } = seen;
  const names = tree.levelsFrom(queue).flat().map(nameOf).map(projectedName);
  const members = seen.clusterQueues.filter(({ metadata }) => names.includes(metadata.name));
  const running = total(members, ({ status }) => status?.admittedWorkloads);
  // Admission reports a moment late, and not on deactivated jobs, so only the Workloads can show a queue to be empty.
  const isEmpty = census ? !names.some((name) => census.unfinished.has(name)) : queue.status?.state === "Closed";
  const closure = isEmpty && !total(members, reportedJobs) ? "Closed" : "Closing";
  const verdicts = [readiness(seen, projection, queue), grant(projection, queue)];
  return {
    state: tree.closerOf(queue) ? closure : "Open",
    pending: total(members, ({ status }) => status?.pendingWorkloads),
    inqueue: total(members, ({ status }) => status?.reservingWorkloads) - running,
    running,
    completed: census ? total(names, (name) => census.finished.get(name)) : (queue.status?.completed ?? 0),
    allocated: formatAmounts(addAmounts(members.flatMap(heldBy))),
    conditions: withVerdicts(queue.status?.conditions, verdicts, nowMs, queue.metadata.generation),
  };
}

/** The merge patch from `stored` to `wanted`, or undefined if they agree. */
export function statusPatch(wanted: QueueStatus, stored: QueueStatus | undefined): object | undefined {
  const changed = changedFields(wanted, stored);
  if (!changed?.allocated) return changed;
  const released = Object.keys(stored?.allocated ?? {}).map((resource) => [resource, null]);
  return { ...changed, allocated: { ...Object.fromEntries(released), ...wanted.allocated } };
}
