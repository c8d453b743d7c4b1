import * as z from "zod";
import { type Pool, RESERVATION_LABELS } from "../api/capacity.ts";
import { kubeEvents, type Node } from "../api/core.ts";
import { objectMeta as metadata } from "../api/meta.ts";
import { INTERRUPTED, SPOT_LOSS } from "../workload/exclusions.ts";
import type { Eviction } from "../workload/transitions.ts";

// Why a node was taken away. Consolidation and an ordinary drain evict pods in the same way, and leave none of these signs.

/** What each cause says of the node. */
const CAUSES = {
  [SPOT_LOSS]: "was a spot instance that EC2 took back",
  ReservationEnded: "came from a capacity reservation that ended",
  Maintenance: "was retired for maintenance",
};
type Cause = keyof typeof CAUSES;

/** Karpenter's reasons, and then the Node Termination Handler's. */
const BY_EVENT = new Map<string, Cause>([
  ["SpotInterrupted", SPOT_LOSS],
  ["CapacityReservationInstanceInterrupted", "ReservationEnded"],
  ["InstanceUnhealthy", "Maintenance"],
  ["SpotInterruption", SPOT_LOSS],
  ["ScheduledEvent", "Maintenance"],
]);

const BY_TAINT = new Map<string, Cause>([
  ["aws-node-termination-handler/spot-itn", SPOT_LOSS],
  ["aws-node-termination-handler/scheduled-maintenance", "Maintenance"],
]);

const text = z.string().catch("");
const sign = z.object({
  metadata,
  involvedObject: z.object({ name: text, uid: text }),
  reason: text,
  message: text,
  firstTimestamp: text,
  lastTimestamp: text,
});
export type Sign = z.infer<typeof sign>;
export const signs = { ...kubeEvents, schema: sign };

/** The node in kube-scheduler's Event `Scheduled`, which has it only in words. */
export const nodeAssignedIn = ({ message }: Sign): string | undefined => / to (\S+)$/.exec(message)?.[1];

/** The pod in a Job's Event `SuccessfulCreate`. */
export const podCreatedIn = ({ message }: Sign): string | undefined => /Created pod: (\S+)$/.exec(message)?.[1];

export interface Evidence {
  /** The Events about Nodes, which outlive them. */
  readonly events: readonly Sign[];
  /** Undefined if it is gone. */
  readonly node: Node | undefined;
  readonly pools: readonly Pool[];
  /** An earlier Event is about an earlier node of that name. */
  readonly startedMs: number;
  /** Now, or when the job failed. What happened to the node after that is not the cause. */
  readonly untilMs: number;
}

function causeOf(name: string, { events, node, pools, startedMs, untilMs }: Evidence): Cause | undefined {
  const timeOf = (time: string, { metadata }: Sign) => Date.parse(time || (metadata.creationTimestamp ?? ""));
  const told = events.filter(
    (each) =>
      each.involvedObject.name === name && BY_EVENT.has(each.reason) && timeOf(each.lastTimestamp, each) >= startedMs,
  );
  // A taint has no time, so it counts only where there is no Event.
  if (told.length) return BY_EVENT.get(told.find((each) => timeOf(each.firstTimestamp, each) <= untilMs)?.reason ?? "");
  const ids = RESERVATION_LABELS.map((key) => node?.metadata.labels?.[key]);
  const hasEnded = pools.some(({ reservations }) =>
    reservations?.some(({ id, drainsAt = "" }) => ids.includes(id) && Date.parse(drainsAt) <= untilMs),
  );
  return hasEnded ? "ReservationEnded" : node?.spec.taints?.map(({ key }) => BY_TAINT.get(key)).find(Boolean);
}

/** The eviction of a job that lost a pod on this node, if the node was interrupted. */
export function interruptionOf(cluster: string, node: string, evidence: Evidence): Eviction | undefined {
  const cause = causeOf(node, evidence);
  return (
    cause && { reason: INTERRUPTED, cause, message: `It had to leave ${cluster}: its node ${node} ${CAUSES[cause]}.` }
  );
}
