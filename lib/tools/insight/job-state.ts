import { conditionOf } from "../../model/api/conditions.ts";
import { toTimestamp } from "../../model/api/meta.ts";
import type { Workload } from "../../model/api/workload.ts";
import { jobNameOf } from "../../model/jobs/job.ts";
import { phaseOf, type StopCause, targetCluster } from "../../model/workload/phase.ts";
import { deactivationIn, stored } from "../../model/workload/stored-state.ts";
import { describeWait } from "../../model/workload/wait-reason.ts";
import type { Assessment } from "./assessment.ts";
import type { JobState } from "./states.ts";

/** A Workload's phase as its user is shown it. */
interface JobStatus {
  readonly state: JobState;
  readonly since: string | undefined;
  readonly reason: string;
}

const changedAt = (workload: Workload, type: string) => conditionOf(workload, type)?.lastTransitionTime;

/** When it was created, or last gave its quota back. */
const waitingSince = (workload: Workload) =>
  changedAt(workload, "Requeued") ?? workload.metadata.creationTimestamp ?? undefined;

/** A fresh pass of the engine knows better than what admission last stored. */
function whileWaiting(workload: Workload, state: JobState, assessment: Assessment | undefined): JobStatus {
  const { uid } = workload.metadata;
  const since = waitingSince(workload);
  const blocked = assessment?.inadmissible.get(uid);
  if (blocked) return { state: "Blocked", since, reason: describeWait(blocked) };
  const decision = assessment?.decisions.get(uid);
  if (decision?.kind === "reserve")
    return { state: "Pending", since, reason: "It fits now, and is due to be admitted." };
  if (decision) return { state: "Pending", since, reason: describeWait(decision.reason) };
  const reason = conditionOf(workload, "QuotaReserved")?.message ?? describeWait({ code: "Unexamined" });
  return { state, since, reason };
}

/** The checks that are not Ready. The message of one may show the offers that workers have declined. */
export function openChecksOf(workload: Workload) {
  const withoutOffers = stored.declined.write(workload, undefined, 0).status?.admissionChecks ?? [];
  return (workload.status?.admissionChecks ?? [])
    .map((check, at) => ({ ...check, showsOffers: check.message !== withoutOffers[at]?.message }))
    .filter(({ state }) => state !== "Ready");
}

function whyNotAdmitted(workload: Workload): string {
  const offered = targetCluster(workload);
  const reasons = openChecksOf(workload).map(({ name, state, message, showsOffers }) =>
    showsOffers ? message.replaceAll("\n", " ") : `AdmissionCheck ${name} is ${state}. ${message}`.trim(),
  );
  return [offered ? `It holds quota and is offered to ${offered}.` : "It holds quota.", ...reasons].join(" ");
}

function describeStop(cause: StopCause): string {
  switch (cause.code) {
    case "Ended":
      return "Its job has ended.";
    case "Deleted":
      return "It is deleted.";
    case "Evicted":
      return cause.message;
  }
}

function whileStopped(workload: Workload): JobStatus {
  const { deletionTimestamp } = workload.metadata;
  if (deletionTimestamp) return { state: "Stopping", since: deletionTimestamp, reason: "It is deleted." };
  const eviction = conditionOf(workload, "Evicted");
  return eviction?.status === "True" && deactivationIn(eviction.reason)
    ? { state: "Stopped", since: eviction.lastTransitionTime, reason: eviction.message }
    : { state: "Stopped", since: waitingSince(workload), reason: "It is deactivated." };
}

/** Without an assessment, the reason is the one that admission last stored on the Workload. */
export function jobStatusOf(workload: Workload, assessment: Assessment | undefined): JobStatus {
  const phase = phaseOf(workload);
  const where = phase.reservation?.cluster ?? "the manager";
  const at = (state: JobState, type: string, reason: string) => ({ state, since: changedAt(workload, type), reason });
  switch (phase.name) {
    case "Blocked":
    case "Pending":
      return whileWaiting(workload, phase.name, assessment);
    case "Reserved":
      return at("Reserved", "QuotaReserved", whyNotAdmitted(workload));
    case "Starting":
      if (!jobNameOf(workload)) return at("Running", "Admitted", "It is admitted, and has no job that Berth runs.");
      return conditionOf(workload, "PodsReady")?.reason === "WaitForRecovery"
        ? at("Starting", "PodsReady", `A pod on ${where} is no longer ready.`)
        : at("Starting", "Admitted", `Its pods on ${where} are not ready yet.`);
    case "Running":
      return at("Running", "PodsReady", `It runs on ${where}.`);
    case "Stopping": {
      const reason = `${describeStop(phase.cause)} It keeps its quota until its pods are gone.`;
      return { state: "Stopping", since: toTimestamp(phase.cause.sinceMs), reason };
    }
    case "Stopped":
      return whileStopped(workload);
    case "Finished":
      return at(phase.ending.reason === "Succeeded" ? "Succeeded" : "Failed", "Finished", phase.ending.message);
  }
}
