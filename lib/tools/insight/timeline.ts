import type { Condition } from "../../model/api/conditions.ts";
import type { Workload } from "../../model/api/kueue/workload.ts";
import { OWN_CONDITION } from "../../model/workload/stored-state.ts";
import { byText } from "./figure.ts";

export interface Moment {
  readonly at: string;
  readonly event: string;
  readonly message: string;
}

/** Conditions in the order in which they come to hold, which settles ties within a second. */
const EVENTS: Readonly<Record<string, string>> = {
  [OWN_CONDITION.preempting]: "Preempting",
  QuotaReserved: "QuotaReserved",
  [OWN_CONDITION.refused]: "Refused",
  Admitted: "Admitted",
  PodsReady: "PodsReady",
  Evicted: "Evicted",
  [OWN_CONDITION.leftCluster]: "LeftCluster",
  Requeued: "Requeued",
  [OWN_CONDITION.ended]: "Ended",
  Finished: "Finished",
};

const OF_AN_EARLIER_RUN: readonly string[] = [OWN_CONDITION.leftCluster, "Requeued"];

/** A Workload keeps only the last change of each condition, so earlier runs show as their last departure alone. */
export function timelineOf({ metadata, spec, status }: Workload): Moment[] {
  const order = Object.keys(EVENTS);
  const rank = ({ type }: Condition) =>
    order.indexOf(type) - (status?.admission && OF_AN_EARLIER_RUN.includes(type) ? order.length : 0);
  const held = (status?.conditions ?? [])
    .filter((each) => each.status === "True" && order.includes(each.type))
    .sort((a, b) => byText(a.lastTransitionTime, b.lastTransitionTime) || rank(a) - rank(b))
    .map(({ type, message, lastTransitionTime }) => ({ at: lastTransitionTime, event: EVENTS[type] ?? type, message }));
  const at = metadata.creationTimestamp;
  const message = spec.queueName ? `It names the queue ${spec.queueName}.` : "It names no queue.";
  return at ? [{ at, event: "Queued", message }, ...held] : held;
}
