import { all } from "../../clients/async.ts";
import { listServedQueues, listWorkerNames } from "../../clients/manager/volcano.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { type ClusterQueue, clusterQueues } from "../../model/api/kueue.ts";
import type { Labels } from "../../model/api/selector.ts";
import { CLOSED_ANNOTATION, DEFAULT_QUEUE, VOLCANO } from "../../model/api/volcano.ts";
import { nameTakenMessage, projectedName, sourceOf } from "../../scheduling/volcano/projected.ts";
import { builtInQueue, missingQueueRefusal, QueueTree, refusalOf } from "../../scheduling/volcano/tree.ts";

export type QueueChoice =
  | { readonly kind: "none" }
  /** `name` is the projected ClusterQueue, which may not exist yet. `dispatches` says whether it has workers. */
  | { readonly kind: "queue"; readonly name: string; readonly dispatches: boolean }
  | { readonly kind: "refused"; readonly message: string };

const refused = (message: string): QueueChoice => ({ kind: "refused", message });

/** The queue that a new job names in its own annotations or in those of its pod templates. */
export async function chooseVolcanoQueue(
  { manager }: ManagerAccess,
  annotations: readonly (Labels | undefined)[],
): Promise<QueueChoice> {
  const [name, other] = new Set(annotations.flatMap((each) => each?.[VOLCANO.queueName] || []));
  const stored = name && (await listServedQueues(manager));
  if (!name || !stored) return { kind: "none" };
  if (other) return refused(`The job names both ${name} and ${other} in ${VOLCANO.queueName}. Name one queue.`);

  // `default` follows the first Queue by a moment.
  const tree = new QueueTree(stored.items.length ? [builtInQueue(DEFAULT_QUEUE), ...stored.items] : []);
  const queue = tree.get(name);
  const unreadable = stored.unreadable.find(({ metadata }) => metadata.name === name);
  if (unreadable) return refused(`Berth cannot read Queue ${name}: ${unreadable.problem}`);
  const refusal = queue ? refusalOf(tree, queue) : missingQueueRefusal(name);
  if (refusal) return refused(refusal);

  const projected = projectedName(name);
  const [metadata, workers] = await all([
    manager.getMetadata(clusterQueues, { name: projected }),
    listWorkerNames(manager),
  ]);
  if (metadata && sourceOf({ metadata }) !== name) return refused(nameTakenMessage(clusterQueues.kind, projected));
  return { kind: "queue", name: projected, dispatches: workers.length > 0 };
}

/** Why a projected ClusterQueue takes no new job, for one that names it in the queue label. */
export const closedQueueRefusal = (queue: ClusterQueue): string | undefined =>
  queue.metadata.annotations?.[CLOSED_ANNOTATION];
