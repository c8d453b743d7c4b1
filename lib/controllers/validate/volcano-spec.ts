import { type Amounts, formatAmount, type Quantity, toNanos } from "../../model/api/quantity.ts";
import type { Queue } from "../../model/api/volcano.ts";
import { ROOT_QUEUE, VOLCANO } from "../../model/api/volcano.ts";
import { isResourceName, QUOTA_FIELDS, quotaOf, writtenQuota } from "../../scheduling/volcano/quota-fields.ts";
import { nameOf } from "../../scheduling/volcano/tree.ts";

const WHOLE_NANOS = 1_000_000_000n;
const DECIMAL = /^\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$/;

/** Each resource of which `amounts` has more than `limits`, with both figures spelt out. */
export function excesses(amounts: Amounts, limits: Amounts, whereUnlisted: "unlimited" | "zero") {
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
