import { all } from "../../clients/async.ts";
import { listWorkerNames } from "../../clients/manager/volcano.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { workerClusters } from "../../model/api/berth/worker-cluster.ts";
import { nodes } from "../../model/api/core.ts";
import { fleetCapacity, managerCapacity } from "../../scheduling/volcano/pool.ts";

/** A MultiKueueConfig holds no more. */
const MOST_WORKERS = 20;

/** The workers that take Volcano jobs, and what they offer. */
export async function readFleet({ manager, parameters }: ManagerAccess) {
  const [names, known] = await all([listWorkerNames(manager), manager.list(workerClusters)]);
  const workers = names.slice(0, MOST_WORKERS);
  if (!workers.length) return { workers, capacity: managerCapacity((await manager.list(nodes)).items) };
  const { amounts, source } = fleetCapacity({
    workers: workers.map((name) => known.items.find(({ metadata }) => metadata.name === name)),
    lostBeforeMs: Date.now() - parameters.workerLostTimeout,
  });
  const leftOut = names.length > MOST_WORKERS ? `, the first by name of ${names.length}` : "";
  return { workers, capacity: { amounts, source: source + leftOut } };
}
