import { ignoring, isRefusal } from "../../clients/kube/errors.ts";
import { save } from "../../clients/kube/save.ts";
import { readFlavors } from "../../clients/manager/queues.ts";
import type { Worker } from "../../clients/worker/connect.ts";
import { type JobOnWorker, judgeByItsWorkload, removeOffer } from "../../clients/worker/copies.ts";
import { conditionOf, holds } from "../../model/api/conditions.ts";
import { isBeingDeleted, type KubeObject } from "../../model/api/meta.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import { type PodSet, type Workload, workloads } from "../../model/api/workload.ts";
import { isCurrent, isOurs, type Owner, stampFor, UNCLAIMED_WORKLOAD } from "../../model/copies/copy.ts";
import { withValueAt } from "../../model/jobs/field-path.ts";
import { type Job, prebuiltWorkloadOf } from "../../model/jobs/job.ts";
import type { JobObject } from "../../model/jobs/job-kind.ts";
import { resourceOf } from "../../model/jobs/kinds.ts";
import type { Flavors } from "../../model/jobs/pod-additions.ts";
import { podSetsOf } from "../../model/jobs/pod-sets.ts";
import { isBinding, topologyRequestOf } from "../../model/topology/request.ts";
import { holdsQuota, isIn } from "../../model/workload/phase.ts";
import { stored } from "../../model/workload/stored-state.ts";
import { outcomeOf } from "../../model/workload/transitions.ts";
import type { Hold } from "./create-copy.ts";
import type { Execution } from "./executor.ts";
import { onWorker, type Reply, type WorkerExecutor } from "./plain-worker.ts";

// A worker that runs Kueue is offered a Workload, which that Kueue queues under its own quota.

const MAX_SILENCE_MS = 45_000;

/** What each of Kueue's reasons for reserving no quota means. One that Berth does not know leaves the offer standing. */
const REPLY_TO: Readonly<Record<string, "deciding" | "refused" | "unanswered">> = {
  WaitingForPreemptedWorkloads: "deciding",
  PendingEvaluation: "unanswered",
  // The worker's queue is missing or stopped, or could never hold the job. An offer left there would hold quota for ever.
  Inadmissible: "refused",
  Misconfigured: "refused",
  Suspended: "refused",
  NoMatchingFlavor: "refused",
  ExceedsMaxQuota: "refused",
};

/** Unless its feature gate UnadmittedWorkloadsObservability is on, Kueue says Pending, and tells these apart only in words. */
function reasonBehindPending(message: string): string {
  if (/Pending the preemption/.test(message)) return "WaitingForPreemptedWorkloads";
  if (/insufficient unused quota/.test(message)) return "WaitingForQuota";
  if (/> maximum capacity/.test(message)) return "ExceedsMaxQuota";
  return /unavailable in ClusterQueue|untolerated taint|doesn't match/.test(message) ? "NoMatchingFlavor" : "Pending";
}

export function replyIn(offer: Workload, nowMs: number): Reply {
  if (holds(offer, "Admitted") && !holds(offer, "Evicted")) return { kind: "admitted" };
  if (isIn(offer, "Finished") || !offer.spec.active)
    return { kind: "refused", why: whyEnded(offer) ?? "its Kueue deactivated it" };
  if (holds(offer, "QuotaReserved")) return { kind: "deciding" };
  const { reason = "PendingEvaluation", message = "" } = conditionOf(offer, "QuotaReserved") ?? {};
  const kind = REPLY_TO[reason === "Pending" ? reasonBehindPending(message) : reason] ?? "declined";
  if (kind !== "unanswered") return kind === "deciding" ? { kind } : { kind, why: message };
  const isSilent = nowMs - Date.parse(offer.metadata.creationTimestamp ?? "") > MAX_SILENCE_MS;
  return isSilent ? { kind: "declined", why: "its Kueue has not looked at it" } : { kind: "deciding" };
}

/** Why the worker's Kueue no longer lets the copy run, if it does not. Its finish with the copy's own result is no such reason. */
function whyEnded(offer: Workload | undefined): string | undefined {
  if (!offer || isBeingDeleted(offer)) return "its Workload there was deleted";
  const end = conditionOf(offer, isIn(offer, "Finished") ? "Finished" : "Evicted");
  return end?.status === "True" && !outcomeOf(end) ? `its Kueue said ${end.reason}: ${end.message}` : undefined;
}

/** Older Kueue reads only the label, and a label cannot hold a name longer than 63 characters. */
function withPrebuiltWorkload<T extends JobObject>(copy: T, name: string): T {
  const annotated = withValueAt(copy, ["metadata", "annotations", KUEUE.prebuiltWorkload], name);
  return withValueAt(annotated, ["metadata", "labels", KUEUE.prebuiltWorkload], name.length <= 63 ? name : undefined);
}

const byPrebuiltWorkload: Hold = {
  held: (draft) => withPrebuiltWorkload(draft, UNCLAIMED_WORKLOAD),
  // It names its queue only now: Kueue would otherwise patch it again and again for as long as its Workload is missing.
  started: ({ object }, { metadata, spec }) =>
    withPrebuiltWorkload(withValueAt(object, ["metadata", "labels", KUEUE.queueName], spec.queueName), metadata.name),
};

/** Kueue admits no topology request to a flavor without a Topology, where Berth runs a mere preference without it. */
export function podSetsToOffer(podSets: readonly PodSet[], workload: Workload, flavors: Flavors): PodSet[] {
  return podSets.map((podSet) => {
    if (!podSet.topologyRequest || isBinding(topologyRequestOf(podSet))) return podSet;
    const granted = workload.status?.admission?.podSetAssignments.find(({ name }) => name === podSet.name);
    const hasTopology = Object.values(granted?.flavors ?? {}).some((name) => flavors.get(name)?.spec.topologyName);
    return hasTopology ? podSet : { ...podSet, topologyRequest: undefined };
  });
}

async function offerTo({ services, owner, worker }: JobOnWorker, workload: Workload, copy: Job): Promise<Reply> {
  const { name, namespace } = workload.metadata;
  const { queueName, priority, priorityClassRef } = workload.spec;
  const found = await worker.client.get(workloads, workload.metadata);
  if (found && isCurrent(owner, found, workload, worker.name)) {
    const reprioritized = { ...found, spec: { ...found.spec, priority, priorityClassRef } };
    if (!holdsQuota(found)) await ignoring([403, 422], save(worker.client, workloads, found, reprioritized));
    return replyIn(found, services.now());
  }
  if (found && !isOurs(owner, found))
    return { kind: "refused", why: `Workload ${name} exists there, and is not Berth's` };
  if (found && (await judgeByItsWorkload(services, found, false)).judgement === "inUse") return { kind: "deciding" };
  if (found) await removeOffer(worker, found);
  // The pod sets are those of the copy as the worker stored it, so that an edit by a webhook there is no mismatch.
  const podSets = podSetsOf(copy);
  const flavors = podSets.some((each) => each.topologyRequest)
    ? await readFlavors(services.manager, workload)
    : new Map();
  try {
    const spec = {
      queueName,
      priority,
      priorityClassRef,
      podSets: podSetsToOffer(podSets, workload, flavors),
    };
    const metadata = { name, namespace, ...stampFor(owner, workload, worker.name) };
    await worker.client.create(workloads, { metadata, spec });
    return { kind: "deciding" };
  } catch (error) {
    if (!isRefusal(error, 400, 403, 404, 422)) throw error;
    return { kind: "refused", why: error.explanation };
  }
}

async function whyWithdrawn({ client }: Worker, workload: Workload, execution: Execution | undefined) {
  if (!execution) return "its copy there was deleted";
  const offer = await client.get(workloads, workload.metadata);
  const isTakenBack = offer && !holds(offer, "Admitted") && execution.state === "Held";
  return whyEnded(offer) ?? (isTakenBack ? "its Kueue took the admission back" : undefined);
}

export function onKueueWorker(at: JobOnWorker): WorkerExecutor {
  const base = onWorker(at, byPrebuiltWorkload);
  return {
    ...base,
    ask: (workload, copy) => offerTo(at, workload, copy),
    async observe(workload, found) {
      const { execution } = await base.observe(workload, found);
      const why = isIn(workload, "Stopping") ? undefined : await whyWithdrawn(at.worker, workload, execution);
      const message = `It had to leave ${at.worker.name}: ${why}`;
      return { execution, eviction: why ? { reason: "EvictedByWorker", message } : undefined };
    },
  };
}

const isUnstamped = ({ origin }: Owner, { metadata }: KubeObject): boolean =>
  metadata.labels?.[KUEUE.origin] === origin && metadata.annotations?.[MARK.manager] === undefined;

/** Stamps a copy that MultiKueue made, for a reservation that it also made on this manager. Nothing restarts. */
export async function adoptIfInherited(
  { owner, worker }: JobOnWorker,
  copy: Job,
  workload: Workload,
): Promise<boolean> {
  const own = stored.reservation.read(workload);
  const isKueues = (!own || own.endedBy) && prebuiltWorkloadOf(copy.object) === workload.metadata.name;
  if (!isKueues || !isUnstamped(owner, copy.object)) return false;
  const patch = { metadata: stampFor(owner, workload, worker.name) };
  const offer = await worker.client.get(workloads, workload.metadata);
  if (offer && isUnstamped(owner, offer)) await worker.client.patch(workloads, offer.metadata, patch);
  await worker.client.patch(resourceOf(copy.kind), copy.object.metadata, patch);
  return true;
}
