import * as z from "zod";
import { GROUP_LABELS, type NodeClass, type NodePool } from "../../../model/api/autoscalers.ts";
import {
  CAPACITY_TYPES,
  type CapacityType,
  type InstanceType,
  NODE_LABEL,
  RESERVATION_LABELS,
} from "../../../model/api/capacity.ts";
import { toMilliseconds } from "../../../model/api/duration.ts";
import { apiGroup, type KubeObject, objectMeta, stringMap } from "../../../model/api/meta.ts";
import { type Taint, taint } from "../../../model/api/pod.ts";
import { toAmounts } from "../../../model/api/quantity.ts";
import { type Labels, meetsRequirement } from "../../../model/api/selector.ts";
import { SIZES } from "./ec2.ts";

// Where the stand-in gets nodes from: NodePools, and NodeGroups, which stand for the Auto Scaling groups of an account.

/** Annotations on a NodePool or NodeGroup. */
export const SCRIPT = {
  launchSeconds: "berth.dev/sandbox-launch-seconds",
  /** The most nodes of a kind that it can have at once, as in `spot=0,g5.xlarge=2,p5.48xlarge/reserved=1`. */
  stock: "berth.dev/sandbox-stock",
  /** EC2's code for a launch beyond the stock. */
  error: "berth.dev/sandbox-error",
  /** How long its spot nodes last. On a Node, it is for that node. */
  spotSeconds: "berth.dev/sandbox-spot-seconds",
} as const;

const SECONDS = "must be a number of seconds";
const seconds = z
  .string()
  .regex(/^\d+(\.\d+)?$/, SECONDS)
  .transform((text) => Number(text) * 1000);
const script = z.object({
  [SCRIPT.launchSeconds]: seconds.prefault("5"),
  [SCRIPT.stock]: z
    .string()
    .regex(/^([\w./-]+=\d+(, *|$))*$/, "must be a list such as spot=0,g5.xlarge=2")
    .default(""),
  [SCRIPT.error]: z.string().default("InsufficientInstanceCapacity"),
  [SCRIPT.spotSeconds]: seconds.optional(),
});

const nodeGroup = z.object({
  metadata: objectMeta,
  spec: z.object({
    instanceType: z.string(),
    spot: z.boolean().optional(),
    maxSize: z.int(),
    labels: stringMap.optional(),
    taints: z.array(taint).optional(),
  }),
});
type NodeGroup = z.infer<typeof nodeGroup>;
export const nodeGroups = apiGroup("sandbox.berth.dev", "v1")("NodeGroup", "nodegroups", "Cluster", nodeGroup);

export interface Offer {
  readonly size: InstanceType;
  readonly capacityType: CapacityType;
  readonly labels: Labels;
}

export interface Source {
  readonly name: string;
  /** Undefined for a node group. */
  readonly nodePool?: NodePool;
  /** In the order in which they are tried. */
  readonly offers: readonly Offer[];
  readonly taints: readonly Taint[];
  readonly limits: Readonly<Record<string, bigint>>;
  readonly idleMs: number;
  readonly script: z.infer<typeof script>;
}

const IDLE_MS = 30_000;

/** Throws if an annotation cannot be read. */
export const scriptOf = ({ metadata }: KubeObject) => script.parse(metadata.annotations ?? {});

const labelsOf = (size: InstanceType): Labels => ({
  ...size.labels,
  [NODE_LABEL.instanceType]: size.name,
  "kubernetes.io/os": "linux",
});

export function fromNodePool(nodePool: NodePool, classes: readonly NodeClass[]): Source {
  const { name } = nodePool.metadata;
  const { template, limits, disruption } = nodePool.spec;
  const { requirements, taints = [], nodeClassRef } = template.spec;
  const reservations = classes.find(({ metadata }) => metadata.name === nodeClassRef?.name)?.status
    ?.capacityReservations;
  const chosen = requirements.flatMap(({ key, operator, values = [] }) =>
    operator === "In" && !key.includes("/instance-") ? [[key, values[0]]] : [],
  );
  const offers = CAPACITY_TYPES.flatMap((capacityType) =>
    SIZES.flatMap((size): Offer[] => {
      const id = capacityType === "reserved" && reservations?.find((each) => each.instanceType === size.name)?.id;
      const labels = {
        ...Object.fromEntries([...chosen, ...(id ? RESERVATION_LABELS.map((key) => [key, id]) : [])]),
        ...labelsOf(size),
        ...template.metadata?.labels,
        [NODE_LABEL.nodePool]: name,
        [NODE_LABEL.capacityType]: capacityType,
      };
      const isAllowed =
        (capacityType !== "reserved" || id) && requirements.every((each) => meetsRequirement(labels, each));
      return isAllowed ? [{ size, capacityType, labels }] : [];
    }),
  );
  const after = disruption?.consolidateAfter;
  const idleMs = after === "Never" ? Infinity : (toMilliseconds(after ?? "") ?? IDLE_MS);
  return { name, nodePool, offers, taints, limits: toAmounts(limits), idleMs, script: scriptOf(nodePool) };
}

export function fromNodeGroup(group: NodeGroup): Source {
  const { name } = group.metadata;
  const { instanceType, spot, maxSize, labels, taints = [] } = group.spec;
  const size = SIZES.find((each) => each.name === instanceType);
  if (!size) throw new Error(`spec.instanceType must be one of ${SIZES.map((each) => each.name).join(", ")}.`);
  const own = { [GROUP_LABELS[0]]: name, [NODE_LABEL.groupCapacityType]: spot ? "SPOT" : "ON_DEMAND" };
  const basic = Object.entries(labelsOf(size)).filter(([key]) => key.includes("kubernetes.io/"));
  const offer: Offer = {
    size,
    capacityType: spot ? "spot" : "on-demand",
    labels: { ...Object.fromEntries(basic), ...labels, ...own },
  };
  return {
    name,
    offers: [offer],
    taints,
    limits: { nodes: BigInt(maxSize) },
    idleMs: IDLE_MS,
    script: scriptOf(group),
  };
}

/** `running` are the offers of the source's nodes. */
export function isInStock({ script }: Source, offer: Offer, running: readonly Offer[]): boolean {
  return [...script[SCRIPT.stock].matchAll(/([\w./-]+)=(\d+)/g)].every(([, kind = "", most]) => {
    const isMeant = ({ size, capacityType }: Offer) =>
      kind.split("/").every((part) => part === size.name || part === capacityType);
    return !isMeant(offer) || running.filter(isMeant).length < Number(most);
  });
}

export const usedBy = (running: readonly Offer[], resource: string): number =>
  running.reduce((sum, { size }) => sum + (resource === "nodes" ? 1 : (size.capacity[resource] ?? 0)), 0);

export const isWithinLimits = ({ limits }: Source, running: readonly Offer[]): boolean =>
  Object.entries(limits).every(([resource, limit]) => usedBy(running, resource) <= limit);
