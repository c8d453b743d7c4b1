import { type Amounts, formatAmount, type Quantity, toNanos } from "../../model/api/quantity.ts";
import { DEFAULT_QUEUE, type Queue, ROOT_QUEUE, VOLCANO } from "../../model/api/volcano.ts";
import {
  addAmounts,
  isResourceName,
  QUOTA_FIELDS,
  quotaOf,
  writtenQuota,
} from "../../scheduling/volcano/quota-fields.ts";
import { listNames, nameOf, type QueueTree } from "../../scheduling/volcano/tree.ts";

const WHOLE_NANOS = 1_000_000_000n;
const DECIMAL = /^\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$/;

/** Each resource of which `amounts` has more than `limits`, with both figures spelt out. */
function excesses(amounts: Amounts, limits: Amounts, whereUnlisted: "unlimited" | "zero") {
  return Object.entries(amounts).flatMap(([resource, amount]) => {
    const limit = limits[resource] ?? (whereUnlisted === "zero" ? 0n : amount);
    if (amount <= limit) return [];
    return [{ amount: `${formatAmount(resource, amount)} ${resource}`, limit: formatAmount(resource, limit) }];
  });
}

function entryProblem(resource: string, value: Quantity): string | undefined {
  const nanos = toNanos(value);
  if (!isResourceName(resource)) return "is not a resource name, such as cpu or nvidia.com/gpu";
  if (nanos === undefined) return "is not a quantity, such as 2, 500m or 1.5Gi";
  if (nanos < 0n) return `is ${value}, but must not be negative`;
  const isCounted = resource === "pods" || (resource.includes("/") && !resource.includes("kubernetes.io/"));
  return isCounted && nanos % WHOLE_NANOS !== 0n ? `is ${value}, but must be a whole number` : undefined;
}

export function quotaProblems(queue: Queue): string[] {
  const malformed = QUOTA_FIELDS.flatMap((field) =>
    Object.entries(writtenQuota(queue, field)).flatMap(([resource, value]) => {
      const problem = entryProblem(resource, value);
      return problem ? [`${JSON.stringify(resource)} in spec.${field} ${problem}.`] : [];
    }),
  );
  if (malformed.length) return malformed;
  const deserved = quotaOf(queue, "deserved");
  return [
    ...excesses(quotaOf(queue, "guarantee"), deserved, "zero").map(
      ({ amount, limit }) => `Its guarantee of ${amount} is above the ${limit} deserved. Raise spec.deserved.`,
    ),
    ...excesses(deserved, quotaOf(queue, "capability"), "unlimited").map(
      ({ amount, limit }) => `Its deserved ${amount} is above its capability of ${limit}. Raise spec.capability.`,
    ),
  ];
}

export function rootProblems(queue: Queue): string[] {
  if (nameOf(queue) !== ROOT_QUEUE) return [];
  return [
    ...(queue.spec.state === "Closed" ? ["It never closes. Close the queues below it."] : []),
    ...(queue.spec.parent ? ["It can have no parent. Remove spec.parent."] : []),
  ];
}

export const hierarchyOf = ({ metadata: { annotations = {} } }: Queue) => ({
  path: annotations[VOLCANO.hierarchy] ?? "",
  weights: annotations[VOLCANO.hierarchyWeights] ?? "",
});

export function hierarchyProblems(queue: Queue, all: readonly Queue[]): string[] {
  const { path, weights } = hierarchyOf(queue);
  if (!path && !weights) return [];
  const steps = path ? path.split("/") : [];
  const numbers = weights ? weights.split("/") : [];
  if (steps.length !== numbers.length) {
    const lengths = `${VOLCANO.hierarchy} has ${steps.length} parts and ${VOLCANO.hierarchyWeights} ${numbers.length}`;
    return [`${lengths}. Give each part one weight.`];
  }
  const wrong = numbers.find((text) => !DECIMAL.test(text) || Number(text) <= 0);
  if (wrong !== undefined) return [`${JSON.stringify(wrong)} in ${VOLCANO.hierarchyWeights} is not a number above 0.`];
  const below = all.find((other) => nameOf(other) !== nameOf(queue) && hierarchyOf(other).path.startsWith(`${path}/`));
  if (!below) return [];
  return [`Its hierarchy ${path} is above ${hierarchyOf(below).path}, which Queue ${nameOf(below)} has. Use another.`];
}

export function ignoredFieldWarnings(queue: Queue): string[] {
  const { type, extendClusters, affinity } = queue.spec;
  const ignored: [isSet: unknown, warning: string][] = [
    [type, "Berth ignores spec.type."],
    [extendClusters?.length, "Berth ignores spec.extendClusters. Choose clusters with a PlacementPolicy."],
    [affinity, "Berth ignores spec.affinity. Give the jobs a nodeSelector."],
    [hierarchyOf(queue).path, `Berth ignores ${VOLCANO.hierarchy}. Use spec.parent and spec.weight.`],
  ];
  return ignored.filter(([isSet]) => isSet).map(([, warning]) => warning);
}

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
