import type { Pool, Shortage } from "../../model/api/capacity.ts";
import { toAmounts } from "../../model/api/quantity.ts";
import { admissionStateOf } from "../admission/state.ts";
import type { Growth } from "../placement/pools/growth.ts";
import { newNodesOf } from "../placement/pools/report.ts";
import type { Assessment } from "./assessment.ts";
import { figure } from "./figure.ts";

export type PoolReport = ReturnType<typeof poolReport>;

function poolReport(cluster: string, pool: Pool, shortages: readonly Shortage[], growth: Growth | undefined) {
  const { name, autoscaler, state, problem, capacityTypes, launching = [], reservations = [] } = pool;
  const left = growth?.headroom.get(pool);
  const reported = toAmounts(pool.headroom);
  return {
    cluster,
    name,
    autoscaler,
    state,
    problem,
    capacityTypes,
    /** Empty if it has none. */
    limits: Object.entries(toAmounts(pool.limits)).map(([resource, limit]) => ({
      resource,
      limit: figure(resource, limit),
      /** After its nodes, and after `toLaunch`. */
      headroom: figure(resource, BigInt(Math.round(left?.[resource] ?? Number(reported[resource] ?? limit)))),
    })),
    /** Launched, and taking no pods yet. */
    launching,
    /** What the jobs that Berth placed here need besides. */
    toLaunch: newNodesOf(growth?.launches ?? []).filter((each) => each.pool === name),
    reservations,
    shortages: shortages.filter((each) => each.pool === name),
  };
}

/** By worker, in the order in which its autoscaler tries them. A worker without pools is left out. */
export function poolReports({ catalog, situation, nowMs }: Assessment): Map<string, PoolReport[]> {
  const workers = catalog.definitions.workerClusters.filter(({ status }) => status?.pools?.length);
  if (!workers.length) return new Map();
  // The assessment's placer has also given headroom to the jobs that are only due to be admitted.
  const holding = situation.snapshot.holders.map(({ workload }) => workload);
  const { placer } = admissionStateOf(catalog, holding, nowMs);
  return new Map(
    workers.map(({ metadata: { name }, status: { pools = [], shortages = [] } = {} }) => {
      const growth = placer.growthOf(name);
      return [name, pools.map((pool) => poolReport(name, pool, shortages, growth))];
    }),
  );
}
