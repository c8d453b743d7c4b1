import type { Workload } from "../../model/api/kueue/workload.ts";
import { byText } from "./figure.ts";

export interface Moment {
  readonly at: string;
  readonly event: string;
  readonly message: string;
}

/** Conditions in the order in which they come to hold, which settles ties within a second. */
const EVENTS = [
  "Preempting",
  "QuotaReserved",
  "Refused",
  "Admitted",
  "PodsReady",
  "Evicted",
  "LeftCluster",
  "Requeued",
  "Ended",
  "Finished",
];
const OF_AN_EARLIER_RUN = ["LeftCluster", "Requeued"];

/** A Workload keeps only the last change of each condition, so earlier runs show as their last departure alone. */
export function timelineOf({ metadata, spec, status }: Workload): Moment[] {
  const rank = ({ event }: Moment) =>
    EVENTS.indexOf(event) - (status?.admission && OF_AN_EARLIER_RUN.includes(event) ? EVENTS.length : 0);
  const held = (status?.conditions ?? [])
    .filter((each) => each.status === "True")
    .map(({ type, message, lastTransitionTime: at }) => ({ at, event: type.replace(/^berth\.dev\//, ""), message }))
    .filter(({ event }) => EVENTS.includes(event))
    .sort((a, b) => byText(a.at, b.at) || rank(a) - rank(b));
  const at = metadata.creationTimestamp;
  const message = spec.queueName ? `It names the queue ${spec.queueName}.` : "It names no queue.";
  return at ? [{ at, event: "Queued", message }, ...held] : held;
}
