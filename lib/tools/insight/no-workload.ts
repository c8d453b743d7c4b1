import { controllerOf } from "../../model/api/meta.ts";
import { KUEUE } from "../../model/api/names.ts";
import { isQueued, isSuspended, type Job, makesJobs } from "../../model/jobs/job.ts";
import { kindOfOwner } from "../../model/jobs/kinds.ts";
import { nextJobStep } from "../../model/jobs/next-job-step.ts";

export interface Unqueued {
  readonly reason: string;
  readonly advice: readonly string[];
}

/** Why a job that exists has no Workload. */
export function whyNoWorkload(job: Job): Unqueued {
  const { namespace, deletionTimestamp } = job.object.metadata;
  const owner = controllerOf(job.object);
  const ownerKind = kindOfOwner(owner);
  if (owner && ownerKind && makesJobs(ownerKind)) {
    const parent = `${owner.kind.toLowerCase()}/${owner.name}`;
    return {
      reason: `It is part of ${owner.kind} ${owner.name}.`,
      advice: [`Run \`berth why -n ${namespace} ${parent}\`.`],
    };
  }
  if (deletionTimestamp) return { reason: "It is being deleted.", advice: [] };
  const outcome = job.kind.outcome(job.object);
  if (outcome)
    return { reason: `It has ${outcome.succeeded ? "succeeded" : "failed"}. ${outcome.message}`.trim(), advice: [] };
  if (!isQueued(job.object)) {
    const runner = isSuspended(job) ? "It is suspended, and Berth will not start it." : "It runs without Berth.";
    return {
      reason: `It names no queue. ${runner}`,
      advice: [`To queue it, delete it and submit it again with the label ${KUEUE.queueName}.`],
    };
  }
  const step = nextJobStep(job, undefined);
  if (step.kind === "report")
    return { reason: `It cannot be queued: ${step.problem}.`, advice: ["Correct that, and submit it again."] };
  return {
    reason: "Berth has not made its Workload yet.",
    advice: [
      "That takes a few seconds, or a minute if an event was lost. After that, an operator should run `berth doctor`.",
    ],
  };
}
