import { all, inParallel } from "../../clients/async.ts";
import { emitMetric } from "../../clients/aws/metrics.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { retrying } from "../../clients/kube/retry.ts";
import { isPaused, readConfiguration } from "../../clients/manager/control.ts";
import { log, type Services } from "../../clients/services.ts";
import { workerClusters } from "../../model/api/berth/worker-cluster.ts";
import type { BerthEvent } from "../../model/api/events.ts";
import { multiKueueClusters } from "../../model/api/kueue/multikueue.ts";
import { ALL_WORKERS_LOST } from "../../model/api/metric-names.ts";
import { volcanoQueues } from "../../model/api/volcano/queue.ts";
import { holdsQuota, isFinished } from "../../model/workload/phase.ts";
import { withoutBacklog } from "./backlog.ts";
import { isCatchingUp } from "./catch-up.ts";
import { deleteExpiredLogRequests } from "./expire-log-requests.ts";
import { readInventory } from "./inventory.ts";
import { forOwnerless, laggardsIn } from "./out-of-step.ts";
import { expired } from "./retention.ts";

const DELETIONS_AT_ONCE = 8;
const MOST_DELETIONS = 2000;

const clusterChanged = (name: string): BerthEvent => ({ type: "ClusterChanged", name });

/** Gives the workers that it has published an event for. */
async function sweepClusters(services: Services): Promise<Set<string>> {
  const { manager } = services;
  const [clusters, records, queues] = await all([
    manager.listMetadata(multiKueueClusters),
    manager.list(workerClusters),
    ignoring([403, 404], manager.listMetadata(volcanoQueues)),
  ]);
  const registered = records.items.filter(({ metadata }) => clusters.some(({ name }) => name === metadata.name));
  const unreachable = registered.filter(({ status }) => status?.lostSince).length;
  const allLost = unreachable > 0 && unreachable === registered.length;
  if (allLost) log.error("No worker can be reached. The fault is probably Berth's own, so none is declared lost");
  emitMetric(ALL_WORKERS_LOST, allLost ? 1 : 0);
  emitMetric("UnreachableWorkers", unreachable);

  const names = new Set([...clusters, ...records.items.map(({ metadata }) => metadata)].map(({ name }) => name));
  const events: BerthEvent[] = [{ type: "AdmissionDue", patient: true }, { type: "ClusterChanged" }];
  if (queues?.length) events.push({ type: "QueueChanged" });
  await services.publish([...events, ...[...names].map(clusterChanged)]);
  return names;
}

/** Gives the workers that jobs hold quota on. */
async function sweepJobs(services: Services): Promise<Set<string>> {
  const { manager } = services;
  const [inventory, configuration, hasHelp] = await all([
    readInventory(services),
    readConfiguration(services),
    isCatchingUp(services),
  ]);
  const laggards = laggardsIn(inventory);
  const own = hasHelp ? withoutBacklog(laggards, Date.now()) : laggards;
  await services.publish([...own.map(({ event }) => event), ...forOwnerless(inventory)]);

  const live = inventory.unfinished.filter((workload) => !isFinished(workload));
  const holders = live.filter(holdsQuota);
  emitMetric("PendingWorkloads", live.length - holders.length);
  emitMetric("ReservingWorkloads", holders.length);

  const due = expired(inventory, configuration, Date.now()).slice(0, MOST_DELETIONS);
  if (due.length && !(await isPaused(services)))
    await inParallel(due, DELETIONS_AT_ONCE, ({ location, target }) =>
      ignoring([409], manager.delete(location, target)),
    );
  return new Set(holders.flatMap(({ status }) => status?.clusterName ?? []));
}

/** Publishes an event for whatever is out of step or whose timer is due, so that no lost event loses work. */
export async function sweep(services: Services): Promise<void> {
  const run = <T>(part: (services: Services) => Promise<T>) => retrying(services.remainingMs, () => part(services));
  const [known, claimed] = await all([run(sweepClusters), run(sweepJobs), run(deleteExpiredLogRequests)]);
  // Someone has deleted both of such a worker's objects.
  await services.publish([...claimed.difference(known)].map(clusterChanged));
}
