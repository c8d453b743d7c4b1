import type { Workload } from "../../model/api/workload.ts";
import type { Job } from "../../model/jobs/job.ts";
import { whyOutOfDate } from "../../model/jobs/next-job-step.ts";
import { stillFits } from "../../model/jobs/workload-for.ts";
import { consumesRequest } from "../../model/provisioning/answer.ts";
import type { ProvisioningCheck } from "../../model/provisioning/check.ts";
import { homeOf } from "../../model/workload/home.ts";
import { isIn, phaseOf } from "../../model/workload/phase.ts";
import type { Ending } from "../../model/workload/stored-state.ts";
import { type Eviction, endingOf } from "../../model/workload/transitions.ts";
import type { Observed } from "./executor.ts";

/** What is known of a Workload that holds quota. */
export interface Observation extends Observed {
  /** The job on the manager, read before all else. Undefined if it is gone, or is a later one of that name. */
  readonly job: Job | undefined;
  /** Read after the object that runs. */
  readonly workload: Workload;
  /** The MultiKueue check, if all others are Ready or among `provisioning`. */
  readonly dueCheck?: string | undefined;
  /** Its provisioning checks that are Pending. */
  readonly provisioning?: readonly ProvisioningCheck[] | undefined;
  /** What the change hook says of the copy's deletion: that it came before any outcome, or nothing in time. */
  readonly deletion?: "interrupted" | "unreported" | undefined;
}

export type Step =
  | { readonly kind: "offer"; readonly job: Job; readonly check: string }
  | { readonly kind: "claim"; readonly cluster: string; readonly check: string }
  | { readonly kind: "create" | "provision"; readonly job: Job }
  | { readonly kind: "start" | "show" | "stop" | "allowDeletion"; readonly running: Job }
  | { readonly kind: "recordResult"; readonly running: Job; readonly ending: Ending }
  | { readonly kind: "evict"; readonly eviction: Eviction }
  | { readonly kind: "finish"; readonly ending: Ending }
  /** `handBack`: the job has changed or gone, which is `reconcile-job`'s to deal with. */
  | { readonly kind: "release" | "handBack" | "awaitHook" | "wait" };

/** Nothing of it runs, so it is to be made, unless the job has ended or changed. */
function beforeCreation({ job, workload }: Observation, create: (job: Job) => Step): Step {
  const outcome = job?.kind.outcome(job.object);
  if (outcome) return { kind: "finish", ending: endingOf(outcome) };
  return job && stillFits(job, workload) ? create(job) : { kind: "handBack" };
}

/** Undefined if it has no result. One in doubt counts unless Berth or the hook knows better: ended work never runs again. */
function resultStep({ execution, workload, deletion }: Observation): Step | undefined {
  if (!execution?.result) return undefined;
  if (execution.isResultInDoubt && (deletion === "interrupted" || isIn(workload, "Stopping"))) return undefined;
  if (execution.isResultInDoubt && !deletion) return { kind: "awaitHook" };
  return { kind: "recordResult", running: execution.running, ending: endingOf(execution.result) };
}

function whileAdmitted(seen: Observation, cluster: string | undefined): Step {
  const { job, workload, execution, eviction } = seen;
  if (eviction) return { kind: "evict", eviction };
  if (!execution) {
    // A new copy starts from zero, and so needs the quota that the last one's finished pods gave back.
    // A ProvisioningRequest goes with the copy that it was made for.
    if (!workload.status?.reclaimablePods?.some(({ count }) => count > 0) && !consumesRequest(workload))
      return beforeCreation(seen, (job) => ({ kind: "create", job }));
    const message = `It had to leave ${cluster}: its copy there was deleted`;
    return { kind: "evict", eviction: { reason: "EvictedByWorker", message } };
  }
  const { running, state } = execution;
  if (state === "Terminating") return { kind: "wait" };
  if (state === "Deleted") return { kind: "allowDeletion", running };
  // A job that runs in place is the user's to edit until the write that starts it.
  if (!job || (!cluster && whyOutOfDate(job, workload))) return { kind: "handBack" };
  return { kind: state === "Held" ? "start" : "show", running };
}

/** What to do next about a Workload, wherever it runs. */
export function nextStep(seen: Observation): Step {
  const { job, workload, execution, dueCheck: check } = seen;
  const phase = phaseOf(workload);
  if (!phase.reservation) return { kind: "wait" };
  const { candidates } = phase.reservation;
  const cluster = homeOf(workload) ? undefined : phase.reservation.cluster;
  if (!job && !cluster && !candidates.length) return { kind: "handBack" };

  if (phase.name === "Stopping") {
    const { cause } = phase;
    // A result counts whatever else is under way, or work that has finished would run again.
    const result = cause.code === "Ended" ? undefined : resultStep(seen);
    if (execution) return result ?? { kind: "stop", running: execution.running };
    return cause.code === "Ended" ? { kind: "finish", ending: cause.ending } : { kind: "release" };
  }
  if (!cluster && candidates.length)
    return beforeCreation(seen, (job) => (check ? { kind: "offer", job, check } : { kind: "wait" }));
  // A copy that was taken back from a lost worker was claimed by its reservation, and runs already.
  if (cluster && check) return { kind: "claim", cluster, check };
  if (phase.name !== "Reserved" || cluster) return resultStep(seen) ?? whileAdmitted(seen, cluster);
  const provisions = seen.provisioning?.length || consumesRequest(workload);
  return (
    resultStep(seen) ?? (provisions ? beforeCreation(seen, (job) => ({ kind: "provision", job })) : { kind: "wait" })
  );
}
