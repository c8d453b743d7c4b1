import {
  type CapacityType,
  type InstanceType,
  NODE_LABEL,
  type Pool,
  RESERVATION_LABELS,
  type Shortage,
} from "../../../model/api/capacity.ts";
import { untoleratedTaint } from "../../../model/api/pod.ts";
import { type Labels, meetsRequirement, type Requirement } from "../../../model/api/selector.ts";
import type { PodNeed } from "../plugin.ts";

/** One kind of node that a pool may launch. */
export interface Offering {
  readonly pool: Pool;
  readonly capacityType: CapacityType;
  /** Undefined stands for the sizes that Berth does not know, which are taken to suit any pod. */
  readonly size: InstanceType | undefined;
  /** Those that are known, other than its size's. */
  readonly labels: Labels;
}

/** Karpenter gives these whatever value a pod asks for, unless the pool says otherwise. */
const WELL_KNOWN =
  /^((node|topology|beta|failure-domain\.beta)\.)?kubernetes\.io\/|^topology\.k8s\.aws\/|^(karpenter\.k8s\.aws|eks\.amazonaws\.com)\/instance-/;

/** A size without such a label has no such part. */
const OF_A_PART = /^(karpenter\.k8s\.aws|eks\.amazonaws\.com)\/instance-(gpu-|accelerator-|local-nvme$)/;

/** Whether one value, or none, meets all of them. They are for the same key. */
function canMeetAll(requirements: readonly Requirement[]): boolean {
  const named = requirements.flatMap(({ values = [] }) => values);
  const nearby = named.flatMap((value) =>
    /^\d+$/.test(value) ? [String(Number(value) + 1), String(Number(value) - 1)] : [],
  );
  return [...named, ...nearby, "any", undefined].some((value) =>
    requirements.every((each) => meetsRequirement(value === undefined ? {} : { [each.key]: value }, each)),
  );
}

/** Whether such a node may have labels that meet both the pool's requirements and these. */
function mayMeet({ pool, size, labels }: Offering, wanted: readonly Requirement[]): boolean {
  const own = pool.requirements ?? [];
  const isBlank = pool.state === "Unknown" || (pool.autoscaler === "ClusterAutoscaler" && !pool.instanceTypes);
  return wanted.every((each) => {
    const { key } = each;
    const known = [labels, size?.labels].find((some) => some && Object.hasOwn(some, key));
    if (known) return meetsRequirement(known, each);
    if (size && !isBlank && OF_A_PART.test(key)) return meetsRequirement({}, each);
    const onKey = own.filter((other) => other.key === key);
    if (!onKey.length && !isBlank && !WELL_KNOWN.test(key)) return meetsRequirement({}, each);
    return canMeetAll([...onKey, ...wanted.filter((other) => other.key === key)]);
  });
}

/** Whether a pool's requirements on what follows from an instance type let it have this one. */
export function allows(
  { requirements = [], instanceTypes, autoscaler }: Pool,
  { name, labels }: InstanceType,
): boolean {
  if (autoscaler === "ClusterAutoscaler") return instanceTypes?.includes(name) ?? false;
  const known = { ...labels, [NODE_LABEL.instanceType]: name };
  const isKnown = (key: string) => Object.hasOwn(known, key) || OF_A_PART.test(key);
  return requirements.every((each) => !isKnown(each.key) || meetsRequirement(known, each));
}

function offeringsIn(pool: Pool, sizes: readonly InstanceType[], isComplete: boolean): Offering[] {
  const allowed = sizes.filter((size) => allows(pool, size));
  const isKarpenter = pool.autoscaler === "Karpenter";
  const named =
    pool.instanceTypes ??
    pool.requirements?.find(({ key, operator }) => key === NODE_LABEL.instanceType && operator === "In")?.values;
  const knowsAll = named ? named.every((name) => sizes.some((size) => size.name === name)) : isKarpenter && isComplete;
  const offer = (capacityType: CapacityType, size: InstanceType | undefined, more?: Labels): Offering => ({
    pool,
    capacityType,
    size,
    labels: {
      ...(isKarpenter && { [NODE_LABEL.nodePool]: pool.name, [NODE_LABEL.capacityType]: capacityType }),
      ...(size && { [NODE_LABEL.instanceType]: size.name }),
      ...pool.labels,
      ...more,
    },
  });
  return pool.capacityTypes.flatMap((capacityType) => {
    if (capacityType !== "reserved" || !isKarpenter)
      return [...allowed, ...(knowsAll ? [] : [undefined])].map((size) => offer(capacityType, size));
    return (pool.reservations ?? []).flatMap(({ id, instanceType }) => {
      const size = sizes.find(({ name }) => name === instanceType);
      const labels = {
        ...Object.fromEntries(RESERVATION_LABELS.map((key) => [key, id])),
        [NODE_LABEL.instanceType]: instanceType,
      };
      return size && !allowed.includes(size) ? [] : offer(capacityType, size, labels);
    });
  });
}

/** The sizes that a cluster's pools may launch. */
export interface Sizes {
  readonly known: readonly InstanceType[];
  /** They come from EC2, so a pool can launch no other. */
  readonly isComplete: boolean;
}

/** In the order in which the autoscaler would try them. */
export const offeringsOf = (pools: readonly Pool[], { known, isComplete }: Sizes): Offering[] =>
  pools.flatMap((pool) => offeringsIn(pool, known, isComplete));

export const hasLabelsFor = (offering: Offering, { nodeLabels, nodeTerms }: PodNeed): boolean =>
  (nodeTerms.length ? nodeTerms : [[]]).some((term) => mayMeet(offering, [...nodeLabels, ...term]));

/** How many such pods one node of it holds. */
export function podsOnNode({ size }: Offering, { requests }: PodNeed): number {
  if (!size) return 1;
  const counts = [...requests].map(
    ([resource, amount]) => (size.allocatable[resource] ?? (resource === "pods" ? Infinity : 0)) / amount,
  );
  return Math.floor(Math.min(Number.MAX_SAFE_INTEGER, ...counts));
}

export const serves = (offering: Offering, need: PodNeed): boolean =>
  podsOnNode(offering, need) > 0 &&
  !untoleratedTaint(offering.pool.taints ?? [], need.tolerations) &&
  hasLabelsFor(offering, need);

/** A shortage that names sizes also covers those that Berth does not know, since any pod that met it could have had them. */
export const covers = ({ pool, capacityType, instanceTypes }: Shortage, offering: Offering): boolean =>
  pool === offering.pool.name &&
  capacityType === offering.capacityType &&
  (!offering.size || (instanceTypes?.includes(offering.size.name) ?? true));
