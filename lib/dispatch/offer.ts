import { conditionOf, holds } from "../api/conditions.ts";
import { type Workload, workloads } from "../api/kueue/workload.ts";
import { isBeingDeleted } from "../api/meta.ts";
import { holdsQuota, isAdmitted, isEvicted, isFinished } from "../api/workload-state.ts";
import type { Job } from "../jobs/job.ts";
import { podSetsOf } from "../jobs/pod-sets.ts";
import { ignoring, isRefusal } from "../kube/errors.ts";
import { save } from "../kube/save.ts";
import { isCurrent, isOurs, stampFor } from "./stamp.ts";
import { judgeByItsWorkload, removeOffer, type Visit } from "./visit.ts";

// A worker that runs Kueue is offered a Workload, which that Kueue queues under its own quota.

export type Reply =
  | { readonly kind: "admitted" }
  /** It has not answered yet, or is making room. Nobody else is asked meanwhile, so only one worker preempts. */
  | { readonly kind: "deciding" }
  /** It cannot now, and evicts nobody for it. The offer stands. */
  | { readonly kind: "declined"; readonly why: string }
  | { readonly kind: "refused"; readonly why: string };

const LONGEST_SILENCE_MS = 45_000;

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
  if (isAdmitted(offer) && !isEvicted(offer)) return { kind: "admitted" };
  if (isFinished(offer) || !offer.spec.active)
    return { kind: "refused", why: whyEnded(offer) ?? "its Kueue deactivated it" };
  if (holds(offer, "QuotaReserved")) return { kind: "deciding" };
  const { reason = "PendingEvaluation", message = "" } = conditionOf(offer, "QuotaReserved") ?? {};
  const kind = REPLY_TO[reason === "Pending" ? reasonBehindPending(message) : reason] ?? "declined";
  if (kind !== "unanswered") return kind === "deciding" ? { kind } : { kind, why: message };
  const isSilent = nowMs - Date.parse(offer.metadata.creationTimestamp ?? "") > LONGEST_SILENCE_MS;
  return isSilent ? { kind: "declined", why: "its Kueue has not looked at it" } : { kind: "deciding" };
}

/** Why the worker's Kueue no longer lets the copy run, if it does not. Its finish with the copy's own result is no such reason. */
export function whyEnded(offer: Workload | undefined): string | undefined {
  if (!offer || isBeingDeleted(offer)) return "its Workload there was deleted";
  const end = isFinished(offer) ? conditionOf(offer, "Finished") : conditionOf(offer, "Evicted");
  if (end?.status !== "True" || end.reason === "Succeeded" || end.reason === "Failed") return undefined;
  return `its Kueue said ${end.reason}: ${end.message}`;
}

export const readOffer = ({ worker }: Visit, workload: Workload) => worker.client.get(workloads, workload.metadata);

/** The pod sets are those of the copy as the worker stored it, so that an edit by a webhook there is no mismatch. */
function offerFor({ owner, worker }: Visit, workload: Workload, copy: Job) {
  const { name, namespace } = workload.metadata;
  const { queueName, priority, priorityClassRef } = workload.spec;
  const metadata = { name, namespace, ...stampFor(owner, workload, worker.name) };
  return { metadata, spec: { queueName, priority, priorityClassRef, podSets: podSetsOf(copy) } };
}

export async function ensureOffer(visit: Visit, workload: Workload, copy: Job): Promise<Reply> {
  const { services, owner, worker } = visit;
  const found = await readOffer(visit, workload);
  if (found && isCurrent(owner, found, workload, worker.name)) {
    const { priority, priorityClassRef } = workload.spec;
    const reprioritized = { ...found, spec: { ...found.spec, priority, priorityClassRef } };
    if (!holdsQuota(found)) await ignoring([403, 422], save(worker.client, workloads, found, reprioritized));
    return replyIn(found, Date.now());
  }
  if (found && !isOurs(owner, found))
    return { kind: "refused", why: `Workload ${found.metadata.name} exists there, and is not Berth's` };
  if (found && (await judgeByItsWorkload(services, found, false)) === "inUse") return { kind: "deciding" };
  if (found) await removeOffer(worker, found);
  try {
    await worker.client.create(workloads, offerFor(visit, workload, copy));
    return { kind: "deciding" };
  } catch (error) {
    if (!isRefusal(error, 400, 403, 404, 422)) throw error;
    return { kind: "refused", why: error.explanation };
  }
}
