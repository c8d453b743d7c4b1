import { reportedJobs } from "../../model/api/kueue.ts";
import type { Queue } from "../../model/api/volcano.ts";
import { ROOT_QUEUE } from "../../model/api/volcano.ts";
import { nameTakenMessage, sourceOf } from "../../scheduling/volcano/projected.ts";
import { quotaOf } from "../../scheduling/volcano/quota-fields.ts";
import { Quotas } from "../../scheduling/volcano/quotas.ts";
import { nameOf, QueueTree } from "../../scheduling/volcano/tree.ts";
import { leftoverOf, type Model, objectOf, sharedObjects, type Wanted } from "../../scheduling/volcano/wanted.ts";
import type { Observed } from "./observe.ts";

export interface Obstacle {
  readonly reason: "NameTaken" | "ParentNotFound" | "ParentCycle";
  readonly message: string;
}

export interface Projection extends Model {
  /** Each comes after the objects that it refers to. */
  readonly wanted: readonly Wanted[];
  /** Why a Queue cannot be projected, by its name. */
  readonly obstacles: ReadonlyMap<string, Obstacle>;
  /** The Queues whose objects stay just as they are, because what they should be is not known. */
  readonly frozen: ReadonlySet<string>;
}

export const keyOf = (kind: string, name: string): string => `${kind}/${name}`;

/** The Kueue objects that have the one admission engine serve the Queues. */
export function project(seen: Observed): Projection {
  const tree = new QueueTree(seen.queues);
  const pool = { ...seen.capacity.amounts, ...quotaOf(tree.root, "capability") };
  const model = { tree, quotas: new Quotas(tree, pool, seen.census?.requested ?? seen.covered), workers: seen.workers };

  const strangers = seen.stored.filter(({ object }) => !sourceOf(object));
  const taken = new Set(strangers.map(({ resource, object }) => keyOf(resource.kind, object.metadata.name)));
  const wanted: Wanted[] = [];
  const obstacles = new Map<string, Obstacle>();
  const place = (queue: Queue, objects: readonly Wanted[], above: Obstacle | undefined) => {
    const clash = objects.find(({ resource, name }) => taken.has(keyOf(resource.kind, name)));
    const message = clash && nameTakenMessage(clash.resource.kind, clash.name);
    const obstacle: Obstacle | undefined = message ? { reason: "NameTaken", message } : above;
    if (obstacle) obstacles.set(nameOf(queue), obstacle);
    else wanted.push(...objects);
    for (const child of tree.childrenOf(queue)) place(child, [objectOf(model, child)], obstacle);
  };
  place(tree.root, sharedObjects(model), undefined);
  for (const queue of tree.queues) {
    const ancestry = tree.ancestryOf(queue);
    if (ancestry.kind !== "rooted") obstacles.set(nameOf(queue), { reason: ancestry.kind, message: ancestry.message });
  }

  const frozen = new Set([...obstacles.keys(), ...seen.unreadableQueues]);
  const leftovers = seen.clusterQueues.flatMap((clusterQueue) => {
    const source = sourceOf(clusterQueue) ?? "";
    const queue = tree.get(source);
    if (frozen.has(source) || (queue && tree.isLeaf(queue))) return [];
    const hasJobs =
      reportedJobs(clusterQueue) || !seen.census || seen.census.unfinished.has(clusterQueue.metadata.name);
    if (hasJobs && obstacles.has(ROOT_QUEUE)) frozen.add(source);
    return hasJobs && !frozen.has(source) ? [leftoverOf(model, clusterQueue, source)] : [];
  });
  const isInUse = seen.queues.length || seen.unreadableQueues.length || leftovers.length;
  return { ...model, wanted: isInUse ? [...wanted, ...leftovers] : [], obstacles, frozen };
}
