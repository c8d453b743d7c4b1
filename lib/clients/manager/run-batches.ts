import { runBatches, workerClusters } from "../../model/api/berth.ts";
import { resourceFlavors } from "../../model/api/kueue.ts";
import { MARK } from "../../model/api/names.ts";
import type { Workload } from "../../model/api/workload.ts";
import { priced, priceList } from "../../model/history/prices.ts";
import type { Run } from "../../model/history/run.ts";
import { runsOf } from "../../model/history/runs-of.ts";
import { all } from "../async.ts";
import { isRefusal } from "../kube/errors.ts";
import { log, type ManagerAccess } from "../services.ts";

/**
 * Leaves the Workload's ended runs in a RunBatch, from which `record-runs` takes them. So no job waits for the table,
 * and no run waits in a namespace that its user may delete. A repeat makes the same object.
 */
export async function handOverRuns({ manager, parameters }: ManagerAccess, workload: Workload): Promise<void> {
  const runs = runsOf(workload, 0).filter(({ endedAt }) => endedAt);
  const last = runs.at(-1);
  if (!last) return;
  const metadata = { namespace: parameters.namespace, name: last.id, labels: { [MARK.namespace]: last.namespace } };
  const spec = { runs: JSON.stringify(runs), manifest: workload.metadata.annotations?.[MARK.manifest] };
  try {
    await manager.create(runBatches, { metadata, spec });
  } catch (error) {
    if (isRefusal(error, 409)) return;
    // Roles that Git applies may be a release behind. That must not keep a job from ending.
    if (!isRefusal(error, 403, 404)) throw error;
    log.error("A run is left out of the history", { workload: workload.metadata.name, reason: error.explanation });
  }
}

/** The runs with their cost at today's prices. */
export async function withCosts({ manager }: ManagerAccess, runs: readonly Run[]): Promise<Run[]> {
  if (!runs.length) return [];
  const [flavors, workers] = await all([manager.list(resourceFlavors), manager.list(workerClusters)]);
  const prices = priceList(flavors.items, workers.items);
  return runs.map((run) => ({ ...run, usage: priced(run.usage, run.cluster, prices) }));
}
