import { type NodeClaim, type NodeClass, type NodePool, nodeClassKindOf } from "../../model/api/autoscalers.ts";
import { CAPACITY_TYPES, NODE_LABEL, type Pool } from "../../model/api/capacity.ts";
import { conditionOf, holds } from "../../model/api/conditions.ts";
import type { Node } from "../../model/api/core.ts";
import { isBeingDeleted, toTimestamp } from "../../model/api/meta.ts";
import type { Taint } from "../../model/api/pod.ts";
import { messageOf } from "../../model/api/problems.ts";
import { formatAmounts, toAmounts } from "../../model/api/quantity.ts";
import { meetsRequirement } from "../../model/api/selector.ts";
import { addAmounts } from "../volcano/quota-fields.ts";
import { capacityTypeOf, changedAtMs, countLaunching, createdMs, type Launch, unknownPool } from "./launch.ts";
import { toNumbers } from "./sizes.ts";

/** Karpenter's objects on one cluster. The claims were read after the nodes, so every node's claim is among them. */
export interface Karpenter {
  readonly nodePools: readonly NodePool[];
  readonly claims: readonly NodeClaim[];
  /** By API group: all of its node classes, or why they could not be read. */
  readonly classes: ReadonlyMap<string, readonly NodeClass[] | string>;
}

const MINUTE_MS = 60_000;
/** Karpenter gives up on a node that has not joined by then. */
const JOIN_WITHIN_MS = 15 * MINUTE_MS;
const JOIN_UNHEALTHY_WITHIN_MS = 5 * MINUTE_MS;
/** Karpenter tries a launch again by itself, so an error counts only if it lasts. */
const ERROR_LASTS_MS = 30_000;
const DRAINS_BEFORE_END_MS = 40 * MINUTE_MS;
const UNDERSTOOD = /^(In|NotIn|Exists|DoesNotExist|[GL]te?)$/;

const poolOf = ({ metadata }: NodeClaim | Node) => metadata.labels?.[NODE_LABEL.nodePool];

function progressOf(claim: NodeClaim, pool: NodePool | undefined, isSeen: boolean, nowMs: number) {
  const joined = { node: claim.status?.nodeName ?? "", atMs: changedAtMs(conditionOf(claim, "Initialized")) };
  if (isSeen && holds(claim, "Initialized")) return { stage: "Joined", joined } as const;
  const ageMs = nowMs - createdMs(claim);
  const launched = conditionOf(claim, "Launched");
  if (launched?.status !== "True") {
    const hasError = launched?.reason !== undefined && launched.reason !== "AwaitingReconciliation";
    return hasError && ageMs >= ERROR_LASTS_MS
      ? ({ stage: "Failing", problem: `${launched.reason}: ${launched.message}` } as const)
      : ({ stage: "Requested" } as const);
  }
  const isUnhealthy = pool && conditionOf(pool, "NodeRegistrationHealthy")?.status === "False";
  if (ageMs < (isUnhealthy ? JOIN_UNHEALTHY_WITHIN_MS : JOIN_WITHIN_MS)) return { stage: "Launched" } as const;
  if (isSeen || holds(claim, "Initialized")) return { stage: "Joined" } as const;
  return { stage: "Failing", problem: "Its nodes are launched, and do not join the cluster." } as const;
}

export function launchesOf({ nodePools, claims }: Karpenter, nodes: readonly Node[], nowMs: number): Launch[] {
  const seen = new Set<string | undefined>(nodes.map(({ metadata }) => metadata.name));
  const pools = new Map(nodePools.map((pool) => [pool.metadata.name, pool]));
  return claims.flatMap((claim) => {
    const { metadata, spec, status } = claim;
    const pool = poolOf(claim);
    if (!pool || isBeingDeleted(claim)) return [];
    const room = status?.allocatable ?? spec.resources?.requests;
    return {
      pool,
      name: metadata.name,
      capacityType: capacityTypeOf(claim),
      instanceType: metadata.labels?.[NODE_LABEL.instanceType],
      room: room && toNumbers(room),
      sinceMs: createdMs(claim),
      ...progressOf(claim, pools.get(pool), seen.has(status?.nodeName), nowMs),
    };
  });
}

/** Without those that count as launching. One that has a startup taint takes no pods now, and will later. */
export function openNodes(
  { nodePools, claims }: Karpenter,
  launches: readonly Launch[],
  nodes: readonly Node[],
): Node[] {
  const underWay = new Set(launches.filter(({ stage }) => stage === "Launched").map(({ name }) => name));
  const starting = new Set(
    claims.filter(({ metadata }) => underWay.has(metadata.name)).map(({ status }) => status?.nodeName),
  );
  const startup = new Map(nodePools.map(({ metadata, spec }) => [metadata.name, spec.template.spec.startupTaints]));
  return nodes
    .filter(({ metadata }) => !starting.has(metadata.name))
    .map((node) => {
      const isStartup = ({ key, effect }: Taint) =>
        startup.get(poolOf(node) ?? "")?.some((each) => each.key === key && each.effect === effect);
      if (!node.spec.taints?.some(isStartup)) return node;
      return { ...node, spec: { unschedulable: true, taints: node.spec.taints.filter((each) => !isStartup(each)) } };
    });
}

/** A pool's status lags behind its claims, and a node must never be counted beside the headroom that it took. */
function headroomOf({ spec, status }: NodePool, claims: readonly NodeClaim[]) {
  const launched = claims.filter((claim) => claim.status?.capacity && !isBeingDeleted(claim));
  const claimed = addAmounts(launched.map((claim) => ({ ...toAmounts(claim.status?.capacity), nodes: 1n })));
  const reported = toAmounts({ nodes: status?.nodes ?? 0, ...status?.resources });
  const left = Object.entries(toAmounts(spec.limits)).map(([resource, limit]) => {
    const [byClaims, byStatus] = [claimed[resource] ?? 0n, reported[resource] ?? 0n];
    const least = limit - (byClaims > byStatus ? byClaims : byStatus);
    return [resource, least > 0n ? least : 0n];
  });
  return formatAmounts(Object.fromEntries(left));
}

function reservationsIn(nodeClass: NodeClass | undefined, nowMs: number): Pool["reservations"] {
  const usable = nodeClass?.status?.capacityReservations?.flatMap(
    ({ id, instanceType, reservationType, state, endTime }) => {
      const endMs = Date.parse(endTime ?? "");
      const drainsAtMs = reservationType === "capacity-block" && endMs - DRAINS_BEFORE_END_MS;
      if (state === "expiring" || (drainsAtMs || endMs) <= nowMs) return [];
      return { id, instanceType, ...(drainsAtMs && { drainsAt: toTimestamp(drainsAtMs) }) };
    },
  );
  return usable?.length ? usable : undefined;
}

function whyNotReady(nodePool: NodePool, nodeClass: NodeClass | undefined): string | undefined {
  if (isBeingDeleted(nodePool)) return "It is being deleted.";
  const refusal = [nodeClass, nodePool]
    .map((each) => each && conditionOf(each, "Ready"))
    .find((each) => each && each.status !== "True");
  return refusal && (refusal.message || refusal.reason || "It is not Ready.");
}

function toPool(nodePool: NodePool, { claims, classes }: Karpenter, launches: readonly Launch[], nowMs: number): Pool {
  const { name } = nodePool.metadata;
  const { template, limits } = nodePool.spec;
  const { requirements, taints, nodeClassRef } = template.spec;
  const labels = template.metadata?.labels;
  const strange = requirements.find(({ operator }) => !UNDERSTOOD.test(operator));
  if (strange) throw new Error(`Berth does not know the operator ${strange.operator} in its requirements.`);
  const listed = classes.get(nodeClassKindOf(nodePool)?.group ?? "");
  const nodeClass =
    typeof listed === "string" ? undefined : listed?.find(({ metadata }) => metadata.name === nodeClassRef?.name);
  const reservations = reservationsIn(nodeClass, nowMs);
  const onType = requirements.filter(({ key }) => key === NODE_LABEL.capacityType);
  const capacityTypes = CAPACITY_TYPES.filter(
    (type) =>
      (labels?.[NODE_LABEL.capacityType] ?? type) === type &&
      onType.every((each) => meetsRequirement({ [NODE_LABEL.capacityType]: type }, each)),
  );
  const problem = whyNotReady(nodePool, nodeClass);
  const unread = typeof listed === "string" ? `Its node class could not be read: ${listed}` : undefined;
  return {
    ...{ name, autoscaler: "Karpenter", labels, requirements, taints, capacityTypes, limits },
    state: problem ? "NotReady" : unread ? "Unknown" : "Ready",
    problem: problem ?? unread,
    headroom:
      limits &&
      headroomOf(
        nodePool,
        claims.filter((claim) => poolOf(claim) === name),
      ),
    launching: countLaunching(launches.filter(({ pool }) => pool === name)),
    reservations: capacityTypes.includes("reserved") ? reservations : undefined,
  };
}

/** In the order in which Karpenter tries them. One of a fixed size adds no node for a pod, and is left out. */
export function karpenterPools(karpenter: Karpenter, launches: readonly Launch[], nowMs: number): Pool[] {
  return karpenter.nodePools
    .filter(({ spec }) => spec.replicas === undefined)
    .toSorted((a, b) => (b.spec.weight ?? 0) - (a.spec.weight ?? 0) || (a.metadata.name < b.metadata.name ? -1 : 1))
    .map((nodePool) => {
      try {
        return toPool(nodePool, karpenter, launches, nowMs);
      } catch (error) {
        return unknownPool({ name: nodePool.metadata.name, autoscaler: "Karpenter" }, messageOf(error));
      }
    });
}
