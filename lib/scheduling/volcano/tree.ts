import { type Queue, ROOT_QUEUE, volcanoQueues } from "../../model/api/volcano.ts";

export const nameOf = (queue: Queue): string => queue.metadata.name;

export const parentNameOf = (queue: Queue): string | undefined =>
  nameOf(queue) === ROOT_QUEUE ? undefined : queue.spec.parent || ROOT_QUEUE;

/** `root` or `default`, as Berth creates it. */
export const builtInQueue = (name: string): Queue =>
  volcanoQueues.schema.parse({ metadata: { name }, spec: { state: "Open", reclaimable: name !== ROOT_QUEUE } });

export type Ancestry =
  /** Nearest first, without `root`. */
  | { readonly kind: "rooted"; readonly ancestors: readonly Queue[] }
  | { readonly kind: "ParentNotFound" | "ParentCycle"; readonly message: string };

/** Queues by their parents. It always has a root, and it bears the missing parents and cycles that races can store. */
export class QueueTree {
  readonly root: Queue;
  /** In order of name. */
  readonly queues: readonly Queue[];
  readonly #byName: ReadonlyMap<string, Queue>;
  readonly #byParent: ReadonlyMap<string | undefined, Queue[]>;

  /** Of two Queues with one name, the later counts. */
  constructor(queues: readonly Queue[]) {
    const standIn = builtInQueue(ROOT_QUEUE);
    this.#byName = new Map([standIn, ...queues].map((queue) => [nameOf(queue), queue]));
    this.root = this.#byName.get(ROOT_QUEUE) ?? standIn;
    this.queues = [...this.#byName.values()].sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
    this.#byParent = Map.groupBy(this.queues, parentNameOf);
  }

  get(name: string): Queue | undefined {
    return this.#byName.get(name);
  }

  childrenOf(queue: Queue): readonly Queue[] {
    return this.#byParent.get(nameOf(queue)) ?? [];
  }

  isLeaf(queue: Queue): boolean {
    return nameOf(queue) !== ROOT_QUEUE && !this.childrenOf(queue).length;
  }

  /** The queue and all below it, one list for each level. */
  levelsFrom(queue: Queue): (readonly Queue[])[] {
    const levels: (readonly Queue[])[] = [];
    for (let level = [queue]; level.length; ) {
      levels.push(level);
      level = level.flatMap((each) => this.childrenOf(each)).filter((each) => nameOf(each) !== nameOf(queue));
    }
    return levels;
  }

  ancestryOf(queue: Queue): Ancestry {
    const ancestors: Queue[] = [];
    const path = [nameOf(queue)];
    for (let name = parentNameOf(queue); name && name !== ROOT_QUEUE; ) {
      const parent = this.get(name);
      if (path.includes(name)) {
        return { kind: "ParentCycle", message: `Its parents form a cycle: ${[...path, name].join(" -> ")}.` };
      }
      if (!parent) {
        return { kind: "ParentNotFound", message: `Queue ${name}, the parent of ${path.at(-1)}, does not exist.` };
      }
      ancestors.push(parent);
      path.push(name);
      name = parentNameOf(parent);
    }
    return { kind: "rooted", ancestors };
  }

  /** The queue, then its ancestors below `root`. Just the queue, if they do not lead there. */
  lineOf(queue: Queue): readonly Queue[] {
    const ancestry = this.ancestryOf(queue);
    return ancestry.kind === "rooted" ? [queue, ...ancestry.ancestors] : [queue];
  }

  /** The queue itself or its nearest ancestor that says Closed. `root` never closes. */
  closerOf(queue: Queue): Queue | undefined {
    return this.lineOf(queue).find((each) => each.spec.state === "Closed" && nameOf(each) !== ROOT_QUEUE);
  }
}

const MAX_NAMES_SHOWN = 5;

export function listNames(queues: readonly Queue[]): string {
  const shown = queues.slice(0, MAX_NAMES_SHOWN).map(nameOf).join(", ");
  return queues.length > MAX_NAMES_SHOWN ? `${shown} and ${queues.length - MAX_NAMES_SHOWN} more` : shown;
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
