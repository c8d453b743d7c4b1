import { conditionOf, holds } from "../../model/api/conditions.ts";
import type { Workload } from "../../model/api/kueue/workload.ts";
import { isBeingDeleted } from "../../model/api/meta.ts";
import { jobNameOf } from "../../model/jobs/job.ts";
import { holdsQuota, isAdmitted, isEvicted, targetCluster } from "../../model/workload/phase.ts";
import { OWN_CONDITION } from "../../model/workload/stored-state.ts";
import type { Assessment } from "./assessment.ts";
import type { JobState } from "./states.ts";

export interface Standing {
  readonly state: JobState;
  readonly since: string | undefined;
  readonly reason: string;
}

const changedAt = (workload: Workload, type: string) => conditionOf(workload, type)?.lastTransitionTime;
const messageOn = (workload: Workload, type: string) => conditionOf(workload, type)?.message ?? "";

/** When it was created, or last gave its quota back. */
const waitingSince = (workload: Workload) =>
  changedAt(workload, "Requeued") ?? workload.metadata.creationTimestamp ?? undefined;

function whyNotAdmitted(workload: Workload): string {
  const open = workload.status?.admissionChecks?.filter(({ state }) => state !== "Ready") ?? [];
  const offered = targetCluster(workload);
  const reasons = open.map(({ name, state, message }) =>
    message.startsWith("It waits in the queue")
      ? message.replaceAll("\n", " ")
      : `AdmissionCheck ${name} is ${state}. ${message}`.trim(),
  );
  return [offered ? `It holds quota and is offered to ${offered}.` : "It holds quota.", ...reasons].join(" ");
}

function whileHolding(workload: Workload): Standing {
  const where = workload.status?.clusterName ?? "the manager";
  const at = (state: JobState, type: string, reason: string) => ({ state, since: changedAt(workload, type), reason });
  const untilGone = "It keeps its quota until its pods are gone.";
  if (isBeingDeleted(workload))
    return { state: "Stopping", since: workload.metadata.deletionTimestamp, reason: `It is deleted. ${untilGone}` };
  if (isEvicted(workload)) return at("Stopping", "Evicted", `${messageOn(workload, "Evicted")} ${untilGone}`);
  if (holds(workload, OWN_CONDITION.ended))
    return at("Stopping", OWN_CONDITION.ended, `Its job has ended. ${untilGone}`);
  if (!isAdmitted(workload)) return at("Reserved", "QuotaReserved", whyNotAdmitted(workload));
  if (holds(workload, "PodsReady")) return at("Running", "PodsReady", `It runs on ${where}.`);
  if (!jobNameOf(workload)) return at("Running", "Admitted", "It is admitted, and has no job that Berth runs.");
  return conditionOf(workload, "PodsReady")?.reason === "WaitForRecovery"
    ? at("Starting", "PodsReady", `A pod on ${where} is no longer ready.`)
    : at("Starting", "Admitted", `Its pods on ${where} are not ready yet.`);
}

function whileWaiting(workload: Workload, assessment: Assessment | undefined): Omit<Standing, "since"> {
  const { uid } = workload.metadata;
  const blocked = assessment?.inadmissible.get(uid);
  if (blocked !== undefined) return { state: "Blocked", reason: blocked };
  const decision = assessment?.decisions.get(uid);
  if (decision?.kind === "reserve") return { state: "Pending", reason: "It fits now, and is due to be admitted." };
  if (decision) return { state: "Pending", reason: decision.message };
  const stored = conditionOf(workload, "QuotaReserved");
  return {
    state: stored?.reason === "Inadmissible" ? "Blocked" : "Pending",
    reason: stored?.message ?? "Admission has not looked at it yet.",
  };
}

/** Without an assessment, the reason is the one that admission last stored on the Workload. */
export function standingOf(workload: Workload, assessment: Assessment | undefined): Standing {
  const end = conditionOf(workload, "Finished");
  if (end?.status === "True") {
    const state = end.reason === "Succeeded" ? "Succeeded" : "Failed";
    return { state, since: end.lastTransitionTime, reason: end.message };
  }
  if (holdsQuota(workload)) return whileHolding(workload);
  if (isBeingDeleted(workload))
    return { state: "Stopping", since: workload.metadata.deletionTimestamp, reason: "It is deleted." };
  if (workload.spec.active) return { ...whileWaiting(workload, assessment), since: waitingSince(workload) };
  const eviction = conditionOf(workload, "Evicted");
  const noted = eviction?.status === "True" && eviction.reason.startsWith("Deactivated") ? eviction : undefined;
  return {
    state: "Stopped",
    since: noted?.lastTransitionTime ?? waitingSince(workload),
    reason: noted?.message ?? "It is deactivated.",
  };
}
