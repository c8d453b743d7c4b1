import { LAUNCH_REFUSED, type Report } from "../../model/api/autoscalers.ts";
import type { Shortage } from "../../model/api/capacity.ts";
import { conditionOf } from "../../model/api/conditions.ts";
import type { Pod } from "../../model/api/core.ts";
import { isBeingDeleted } from "../../model/api/meta.ts";
import { remembered } from "../../model/memo.ts";
import type { PodNeed } from "../placement/plugin.ts";
import { covers, type Offering, serves } from "../placement/pools/offerings.ts";
import { toNeed } from "../placement/room/needs.ts";
import { podOf } from "../requests/real-pod.ts";
import { podRequests } from "../requests/requests.ts";
import { causeOf, createdMs, type Failure, type Launch, mayBeOf } from "./launch.ts";

// Whether a pod that has no node will get one.

/** A failure, with the kinds of node that it is taken to stand for. */
export interface Finding extends Failure {
  readonly offerings: readonly Offering[];
}

export type Outlook =
  /** `undecided`: the autoscaler has not answered yet, or is trying something else. */
  | { readonly kind: "coming" | "undecided" }
  /** `findings` is empty if the shortage is on record already. */
  | ({ readonly kind: "short"; readonly findings: readonly Finding[] } & Pick<Shortage, "cause" | "message">)
  /** The autoscaler will launch nothing for it, for a reason that says nothing of other pods. */
  | { readonly kind: "refused"; readonly message: string };

export interface Signs {
  readonly offerings: readonly Offering[];
  readonly launches: readonly Launch[];
  /** All that the cluster has. */
  readonly pods: readonly Pod[];
  /** Those of the pods, and Karpenter's of launches that failed. */
  readonly events: readonly Report[];
  /** With those of the groups that are backing off. */
  readonly shortages: readonly Shortage[];
  readonly nowMs: number;
}

/** For so long Karpenter does not try again what has failed, so a new pod is refused without a new failure. */
export const KARPENTER_AVOIDS_MS = 3 * 60_000;
/** It repeats a refusal every five minutes, and tries again sooner. */
const FAILURE_COUNTS_MS = 6 * 60_000;
/** The time that an autoscaler gets to try other kinds of node, or to see room come free. */
const PATIENCE_MS = 30_000;
/** A node that has joined may still have to report its devices, and the scheduler to try a pod again. */
const SETTLES_WITHIN_MS = 90_000;
const AUTOSCALER = /karpenter|auto-mode|autoscaler/;
const PROMISES = ["Nominated", "TriggeredScaleUp"];
const REFUSALS = ["FailedScheduling", "NotTriggerScaleUp"];
/** Karpenter's words where the sizes that suit a pod are not to be had. */
const NO_OFFERING = /offering|filtered out all/;

export const isUnschedulable = (pod: Pod): boolean =>
  !pod.spec.nodeName && !isBeingDeleted(pod) && conditionOf(pod, "PodScheduled")?.reason === "Unschedulable";

const saidAtMs = (event: Report): number =>
  Date.parse(event.series?.lastObservedTime ?? event.lastTimestamp ?? "") || createdMs(event);

/** kube-scheduler has a FailedScheduling of its own. */
const isAutoscalers = ({ source, reportingComponent }: Report): boolean =>
  AUTOSCALER.test(source?.component || reportingComponent || "");

const needOf = ({ spec }: Pod): PodNeed => toNeed({ ...podOf(spec), requested: podRequests(spec) }, []);

/** A claim is gone by the time that its Event is read. Its name is its pool's and five random characters. */
function failuresIn(events: readonly Report[]): Failure[] {
  return events
    .filter(({ reason }) => reason === LAUNCH_REFUSED)
    .map((event) => {
      const { message, involvedObject } = event;
      const pool = involvedObject.name.replace(/-[^-]*$/, "");
      return { pool, name: involvedObject.name, cause: causeOf(message), message, atMs: saidAtMs(event) };
    });
}

/** What pods with the same need have in common. */
function prospectsOf(need: PodNeed, { offerings: all, launches, shortages, nowMs }: Signs) {
  const offerings = all.filter((each) => each.pool.state !== "NotReady" && serves(each, need));
  const current = shortages.filter(({ until }) => Date.parse(until) > nowMs);
  const covering = offerings.map((offering) => current.find((each) => covers(each, offering)));
  const suited = launches.filter(
    (launch) => holdsPod(launch.room, need) && offerings.some((each) => mayBeOf(launch, each)),
  );
  return { need, offerings, suited, onRecord: covering.every(Boolean) ? covering[0] : undefined };
}
type Prospects = ReturnType<typeof prospectsOf>;

const holdsPod = (room: Launch["room"], { requests }: PodNeed): boolean =>
  !room || [...requests].every(([name, amount]) => (room[name] ?? (name === "pods" ? Infinity : 0)) >= amount);

const less = (room: Launch["room"], { requests }: PodNeed): Launch["room"] =>
  room && Object.fromEntries(Object.entries(room).map(([name, all]) => [name, all - (requests.get(name) ?? 0)]));

/** The nodes that are launched or have only just joined, with the room that they have left. */
function arrivalsIn({ launches, pods, nowMs }: Signs): Map<Launch, Launch["room"]> {
  const byNode = Map.groupBy(pods, ({ spec }) => spec.nodeName);
  const arriving = launches.filter(
    ({ stage, joined }) => stage === "Launched" || (joined && nowMs < joined.atMs + SETTLES_WITHIN_MS),
  );
  const boundTo = ({ joined }: Launch) => (joined && byNode.get(joined.node)) ?? [];
  return new Map(arriving.map((launch) => [launch, boundTo(launch).map(needOf).reduce(less, launch.room)]));
}

/** Gives the pod a part of a node that is on its way. Karpenter names a pod's claim too seldom to go by that. */
function takeRoom(
  left: Map<Launch, Launch["room"]>,
  { need, suited }: Prospects,
  isMeant: (launch: Launch) => boolean,
): boolean {
  const roomOf = (launch: Launch) => left.get(launch) ?? launch.room;
  const launch = suited.find((each) => isMeant(each) && holdsPod(roomOf(each), need));
  if (!launch) return false;
  left.set(launch, less(roomOf(launch), need));
  return true;
}

function short(failures: readonly Failure[], offerings: readonly Offering[]): Outlook {
  const latest = new Map(failures.toSorted((a, b) => a.atMs - b.atMs).map((each) => [each.pool, each]));
  const findings = [...latest.values()].map((failure) => ({
    ...failure,
    offerings: offerings.filter(({ pool }) => pool.name === failure.pool),
  }));
  const { cause = "StockOut", message = "" } = findings[0] ?? {};
  return { kind: "short", findings, cause, message };
}

/** For a pod that no launched node is left for. `isTrying`: one is being asked for. */
function judge(
  pod: Pod,
  said: readonly Report[],
  prospects: Prospects,
  all: readonly Failure[],
  isTrying: boolean,
  nowMs: number,
): Outlook {
  const { offerings, suited, onRecord } = prospects;
  const word = said.filter(({ reason }) => PROMISES.includes(reason) || REFUSALS.includes(reason)).at(-1);
  const refusal = word && REFUSALS.includes(word.reason) ? word : undefined;
  const lastLaunchMs = Math.max(
    0,
    ...suited.filter(({ stage }) => stage === "Launched" || stage === "Joined").map(({ sinceMs }) => sinceMs),
  );
  const sinceMs = Math.max(createdMs(pod) - KARPENTER_AVOIDS_MS, nowMs - FAILURE_COUNTS_MS, lastLaunchMs);
  const failures = all.filter(({ pool, atMs }) => atMs >= sinceMs && offerings.some((each) => each.pool.name === pool));
  const own = failures.filter(({ name }) => said.some(({ message }) => message.includes(`nodeclaim/${name}`)));
  const ownSinceMs = Math.min(...own.map(({ atMs }) => atMs));
  const later = failures.filter(({ atMs }) => atMs >= ownSinceMs + PATIENCE_MS);
  if (later.length) return short([...own, ...later], offerings);
  if (isTrying) return { kind: "undecided" };
  if (refusal && failures.length && (own.length || NO_OFFERING.test(refusal.message)))
    return short(failures, offerings);

  const broken = suited.filter(({ stage }) => stage === "Failing");
  if (broken.length)
    return short(
      broken.map(({ pool, problem = "" }) => ({ pool, cause: "BrokenPool", message: problem, atMs: nowMs })),
      offerings,
    );
  if (onRecord) return { kind: "short", findings: [], cause: onRecord.cause, message: onRecord.message };
  if (!refusal) return { kind: "undecided" };
  const { message } = refusal;
  // Karpenter counts a reservation's instances itself, so one that is used up fails no launch.
  if (
    offerings.length &&
    offerings.every(({ capacityType }) => capacityType === "reserved") &&
    NO_OFFERING.test(message)
  )
    return short(
      offerings.map(({ pool }) => ({ pool: pool.name, cause: "StockOut", message, atMs: saidAtMs(refusal) })),
      offerings,
    );
  return nowMs - createdMs(pod) < PATIENCE_MS ? { kind: "undecided" } : { kind: "refused", message };
}

/** `pods` are unschedulable. The oldest are the first to get the nodes that come. */
export function outlooksOf(pods: readonly Pod[], signs: Signs): Map<Pod, Outlook> {
  if (!pods.length) return new Map();
  // Events have whole seconds. A refusal that was taken back in the same one is outweighed by the new claim itself.
  const rank = (event: Report) => saidAtMs(event) + Number(REFUSALS.includes(event.reason));
  const events = signs.events.filter(isAutoscalers).sort((a, b) => rank(a) - rank(b));
  const byPod = Map.groupBy(events, ({ involvedObject }) => involvedObject.uid);
  const failures = failuresIn(events);
  const known = new Map<string, Prospects>();
  const arrivals = arrivalsIn(signs);
  const left = new Map(arrivals);
  const outlookOf = (pod: Pod): Outlook => {
    const need = needOf(pod);
    const prospects = remembered(known, need.key, () => prospectsOf(need, signs));
    // The scheduler names a node on which it is preempting for the pod.
    if (pod.status?.nominatedNodeName || takeRoom(left, prospects, (launch) => arrivals.has(launch)))
      return { kind: "coming" };
    const isTrying = takeRoom(left, prospects, ({ stage }) => stage === "Requested");
    return judge(pod, byPod.get(pod.metadata.uid) ?? [], prospects, failures, isTrying, signs.nowMs);
  };
  return new Map(pods.toSorted((a, b) => createdMs(a) - createdMs(b)).map((pod) => [pod, outlookOf(pod)]));
}
