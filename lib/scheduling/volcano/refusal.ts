import { ROOT_QUEUE } from "../../model/api/volcano/names.ts";
import type { Queue } from "../../model/api/volcano/queue.ts";
import { nameOf, type QueueTree } from "./tree.ts";

const MOST_NAMES_SHOWN = 5;

export function listNames(queues: readonly Queue[]): string {
  const shown = queues.slice(0, MOST_NAMES_SHOWN).map(nameOf).join(", ");
  return queues.length > MOST_NAMES_SHOWN ? `${shown} and ${queues.length - MOST_NAMES_SHOWN} more` : shown;
}

export const missingQueueRefusal = (name: string): string =>
  `Queue ${name} does not exist. Create it or name another: see \`kubectl get queues.scheduling.volcano.sh\`.`;

/** Why a Queue takes no new job, if it takes none. */
export function refusalOf(tree: QueueTree, queue: Queue): string | undefined {
  const name = nameOf(queue);
  if (name === ROOT_QUEUE) return `Queue ${name} takes no jobs. Name a queue that has no children.`;
  if (!tree.isLeaf(queue)) {
    return `Queue ${name} has children (${listNames(tree.childrenOf(queue))}). Name a queue that has none.`;
  }
  const ancestry = tree.ancestryOf(queue);
  if (ancestry.kind !== "rooted") return `Queue ${name} takes no jobs. ${ancestry.message}`;
  const closer = tree.closerOf(queue);
  if (!closer) return undefined;
  const why = closer === queue ? "" : `, because ${nameOf(closer)} above it is`;
  return `Queue ${name} is closed${why}. Name another queue, or set spec.state of ${nameOf(closer)} to Open.`;
}
