import type { NodeShape, WorkerCluster } from "../../model/api/berth.ts";
import type { Pool } from "../../model/api/capacity.ts";
import { holds } from "../../model/api/conditions.ts";
import type { Node } from "../../model/api/core.ts";
import { type Amounts, toAmounts } from "../../model/api/quantity.ts";
import { addAmounts } from "./quota-fields.ts";

/** What the nodes offer. A resource that is not listed has no limit. */
export interface Capacity {
  readonly amounts: Amounts;
  /** Where the figures come from, for a message. */
  readonly source: string;
}

export interface Fleet {
  /** Undefined for one that Berth has not contacted yet. */
  readonly workers: readonly (WorkerCluster | undefined)[];
  readonly lostBeforeMs: number;
}

const NOTHING: Amounts = { cpu: 0n, memory: 0n };

// Pod slots are left to placement: as quota they would be the dominant share of every small job.
function offeredBy({ count, allocatable, free }: NodeShape): Amounts {
  const left = toAmounts(free);
  const offered = Object.entries(toAmounts(allocatable)).filter(([resource, all]) => all > 0n && resource !== "pods");
  return Object.fromEntries(offered.map(([resource]) => [resource, (left[resource] ?? 0n) * BigInt(count)]));
}

export function managerCapacity(nodes: readonly Node[]): Capacity {
  const usable = nodes.filter(({ spec }) => !spec.unschedulable).map(({ status }) => status?.allocatable ?? {});
  const amounts = addAmounts(usable.map((allocatable) => offeredBy({ count: 1, allocatable, free: allocatable })));
  return { amounts, source: `the manager's ${usable.length} node(s)` };
}

/** A resource keeps a limit only if every pool has one for it. A node that is launching is in neither term of the sum. */
function withHeadroom(onNodes: Amounts, pools: readonly Pool[]): Amounts {
  const total = (field: "limits" | "headroom") => addAmounts(pools.map((pool) => toAmounts(pool[field])));
  const [sum, limits] = [addAmounts([onNodes, total("headroom")]), total("limits")];
  const isLimited = (resource: string) =>
    resource !== "nodes" && pools.every((pool) => pool.limits?.[resource] !== undefined);
  const limited = Object.entries(sum).filter(([resource]) => isLimited(resource) && resource !== "pods");
  return Object.fromEntries(
    limited.map(([resource, amount]) => [resource, [amount, limits[resource] ?? 0n].reduce((a, b) => (a > b ? a : b))]),
  );
}

/** An unreachable worker keeps its last node shapes, and counts until it is lost. */
export function fleetCapacity({ workers, lostBeforeMs }: Fleet): Capacity {
  const isLost = ({ status }: WorkerCluster) => Date.parse(status?.lostSince ?? "") < lostBeforeMs;
  const counted = workers.filter((worker) => worker !== undefined).filter((each) => !each.spec.drain && !isLost(each));
  const elastic = counted.find(({ spec }) => spec.autoscaled);
  if (elastic) return { amounts: {}, source: `worker ${elastic.metadata.name}, which is autoscaled` };

  const reporting = counted.filter(({ status }) => status?.nodeShapes);
  const amounts = addAmounts(reporting.flatMap(({ status }) => status?.nodeShapes ?? []).map(offeredBy));
  const source = `the nodes of ${reporting.length} of ${workers.length} worker(s)`;
  const pools = reporting.flatMap(({ status }) => status?.pools ?? []).filter(({ state }) => state !== "NotReady");
  if (pools.length) return { amounts: withHeadroom(amounts, pools), source: `${source}, and what their pools may add` };
  // Until a worker has answered, no limit would let the first queue take everything.
  const isSilent = !reporting.length && !counted.some((worker) => holds(worker, "Reachable"));
  return { amounts: isSilent ? NOTHING : amounts, source };
}
