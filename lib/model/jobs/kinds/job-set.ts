import * as z from "zod";
import type { JobKind, JobObject } from "../job-kind.ts";
import { COMPLETION_INDEX, count, counter, endCondition, outcomeByCondition, specReader } from "./fields.ts";

const replicatedJob = z.object({
  name: z.string(),
  replicas: count.default(1),
  template: z.object({
    spec: z.object({
      parallelism: count.default(1),
      completions: count.optional(),
      ttlSecondsAfterFinished: count.nullish(),
    }),
  }),
});
const failurePolicy = z.object({ maxRestarts: counter, rules: z.array(z.object({ action: z.string() })).catch([]) });
const specOf = specReader(
  z.object({ replicatedJobs: z.array(replicatedJob).default([]), failurePolicy: failurePolicy.nullish() }),
);

/** A restart runs the finished Jobs again. Restarts that are used up do not count: the status shows that too early. */
function mayRestart(job: JobObject): boolean {
  const { maxRestarts = 0, rules = [] } = specOf(job).failurePolicy ?? {};
  return maxRestarts > 0 || rules.some(({ action }) => action === "RestartJobSetAndIgnoreMaxRestarts");
}

const statusList = z
  .array(z.object({ name: z.string(), active: counter, ready: counter, succeeded: counter }))
  .catch([]);
const statusesOf = (job: JobObject) => statusList.parse(job.status?.replicatedJobsStatus);

export const jobSet: JobKind = {
  group: "jobset.x-k8s.io",
  version: "v1alpha2",
  kind: "JobSet",
  plural: "jobsets",
  suspend: ["spec", "suspend"],
  managedBy: ["spec", "managedBy"],
  operator: "jobset.sigs.k8s.io/jobset-controller",
  podGroups: (job) =>
    specOf(job).replicatedJobs.map(({ name, replicas, template: { spec } }, index) => {
      const podsEach = Math.min(spec.parallelism, spec.completions ?? spec.parallelism);
      const succeeded = statusesOf(job).find((status) => status.name === name)?.succeeded ?? 0;
      // The operator also makes a Job again that its time to live has deleted.
      const staysDone = !mayRestart(job) && typeof spec.ttlSecondsAfterFinished !== "number";
      return {
        name: name.toLowerCase(),
        count: replicas * podsEach,
        template: ["spec", "replicatedJobs", index, "template", "spec", "template"],
        ranks: {
          indexLabel: COMPLETION_INDEX,
          subGroups: { indexLabel: "jobset.sigs.k8s.io/job-index", count: replicas, size: podsEach },
        },
        reclaimable: staysDone && succeeded > 0 && succeeded <= replicas ? succeeded * podsEach : 0,
      };
    }),
  outcome: (job) => outcomeByCondition(job, "Completed"),
  endedStatus(_, outcome, now) {
    const end = endCondition(outcome, "Completed", now);
    return { terminalState: end.type, conditions: [end] };
  },
  isActive: (job) => statusesOf(job).some(({ active }) => active > 0),
  arePodsReady: (job) =>
    statusesOf(job).reduce((sum, { ready, succeeded }) => sum + ready + succeeded, 0) >=
    specOf(job).replicatedJobs.reduce((sum, { replicas }) => sum + replicas, 0),
  localFields: () => [["spec", "ttlSecondsAfterFinished"]],
};
