import { DEFAULT_QUEUE, type Queue, ROOT_QUEUE } from "../../model/api/volcano.ts";
import { addAmounts, quotaOf } from "../../scheduling/volcano/quota-fields.ts";
import { listNames, nameOf, type QueueTree } from "../../scheduling/volcano/tree.ts";
import { excesses } from "./volcano-spec.ts";

const MAX_LEVELS = 5;

/** For a queue that is new under its parent. `tree` already has it there, so that a cycle that it would make shows. */
export function placeProblems(tree: QueueTree, queue: Queue): string[] {
  if (queue.spec.parent === nameOf(queue)) return ["It cannot be its own parent. Change spec.parent."];
  const ancestry = tree.ancestryOf(queue);
  if (ancestry.kind !== "rooted") return [`${ancestry.message} Change spec.parent.`];
  const levels = ancestry.ancestors.length + tree.levelsFrom(queue).length;
  if (levels > MAX_LEVELS) {
    return [`The tree would be ${levels} levels deep below root, and ${MAX_LEVELS} is the most. Change spec.parent.`];
  }
  const [parent] = ancestry.ancestors;
  const holding = (parent?.status?.running ?? 0) + (parent?.status?.inqueue ?? 0);
  if (!parent || !holding || tree.childrenOf(parent).length > 1) return [];
  return [`It would be the first child of ${nameOf(parent)}, in which ${holding} job(s) hold quota. Let them finish.`];
}

function capabilityProblems(lower: Queue, upper: Queue): string[] {
  return excesses(quotaOf(lower, "capability"), quotaOf(upper, "capability"), "unlimited").map(
    ({ amount, limit }) =>
      `The capability of ${nameOf(lower)}, ${amount}, is above the ${limit} of its ancestor ${nameOf(upper)}.`,
  );
}

function sumProblems(tree: QueueTree, parent: Queue): string[] {
  return (["guarantee", "deserved"] as const).flatMap((field) => {
    const sum = addAmounts(tree.childrenOf(parent).map((child) => quotaOf(child, field)));
    return excesses(sum, quotaOf(parent, field), "zero").map(
      ({ amount, limit }) =>
        `The children of ${nameOf(parent)} add up to ${amount} in spec.${field}, above its own ${limit}. Raise that first.`,
    );
  });
}

/** Whether the queue's figures fit those above and below it. `root` is left out: its size follows the fleet. */
export function nestingProblems(tree: QueueTree, queue: Queue): string[] {
  if (nameOf(queue) === ROOT_QUEUE) {
    const stated = Object.keys({ ...quotaOf(queue, "deserved"), ...quotaOf(queue, "guarantee") });
    return stated.length ? ["It takes no deserved or guarantee. State the size of the pool in spec.capability."] : [];
  }
  const [, ...ancestors] = tree.lineOf(queue);
  const descendants = tree.levelsFrom(queue).slice(1).flat();
  return [
    ...ancestors.flatMap((upper) => [queue, ...descendants].flatMap((lower) => capabilityProblems(lower, upper))),
    ...descendants.flatMap((lower) => capabilityProblems(lower, queue)),
    ...[queue, ...ancestors.slice(0, 1)].flatMap((parent) => sumProblems(tree, parent)),
  ];
}

export function deletionProblem(tree: QueueTree, name: string): string | undefined {
  if (name === ROOT_QUEUE || name === DEFAULT_QUEUE) return `Queue ${name} is built in, and cannot be deleted.`;
  const queue = tree.get(name);
  const children = queue ? tree.childrenOf(queue) : [];
  return children.length
    ? `Queue ${name} has children (${listNames(children)}). Delete or move them first.`
    : undefined;
}
