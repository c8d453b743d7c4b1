import * as z from "zod";
import { KUEUE } from "../../api/names.ts";
import { podTemplate, wasStarted } from "../../api/pod.ts";
import type { FieldPath, JobKind, JobObject, PodGroup } from "../job-kind.ts";
import {
  countIndexes,
  endedJobStatus,
  jobOutcome,
  jobStatusOf,
  mergeJobStatus,
  showsEndOfPods,
  stoppedJobStatus,
} from "./batch-job-status.ts";
import { COMPLETION_INDEX } from "./fields.ts";

const CONTROLLER_LABELS = ["controller-uid", "job-name"].flatMap((key) => [key, `batch.kubernetes.io/${key}`]);

const jobSpec = z.object({
  parallelism: z.int().default(1),
  completions: z.int().optional(),
  completionMode: z.string().optional(),
  manualSelector: z.boolean().optional(),
});

const minParallelismOf = (job: JobObject) => job.metadata.annotations?.[KUEUE.minParallelism];
const completionsFollow = (job: JobObject) => job.metadata.annotations?.[KUEUE.completionsEqualParallelism] === "true";

function podCount(job: JobObject): number {
  const { parallelism, completions = parallelism } = jobSpec.parse(job.spec);
  return Math.min(parallelism, completions);
}

function reclaimablePods(job: JobObject): number {
  const { parallelism, completions = parallelism, completionMode } = jobSpec.parse(job.spec);
  const { succeeded = 0, failedIndexes } = jobStatusOf(job);
  const done = succeeded + (completionMode === "Indexed" ? countIndexes(failedIndexes) : 0);
  return parallelism > 1 && done > 0 ? Math.max(0, podCount(job) - Math.max(0, completions - done)) : 0;
}

function mainGroup(job: JobObject): PodGroup {
  const minParallelism = minParallelismOf(job);
  const countFields: FieldPath[] = [["spec", "parallelism"]];
  if (completionsFollow(job)) countFields.push(["spec", "completions"]);
  const count = podCount(job);
  const minCount = minParallelism === undefined ? undefined : Math.min(Number(minParallelism) || count, count);
  return {
    name: "main",
    template: ["spec", "template"],
    count,
    minCount,
    countFields,
    scale: { field: ["spec", "parallelism"], podsEach: 1 },
    ranks: { indexLabel: COMPLETION_INDEX },
    reclaimable: reclaimablePods(job),
  };
}

function refusal(job: JobObject): string | undefined {
  const { parallelism, completions, completionMode } = jobSpec.parse(job.spec);
  const minimum = minParallelismOf(job);
  const template = podTemplate.safeParse(job.spec.template).data;
  // Admission may have lowered its parallelism to that very minimum.
  const highest = template && wasStarted(template) ? parallelism : parallelism - 1;
  if (minimum !== undefined && !(/^[1-9]\d*$/.test(minimum) && Number(minimum) <= highest)) {
    return `the annotation ${KUEUE.minParallelism} must be a whole number from 1 to below its parallelism of ${parallelism}`;
  }
  if (completionsFollow(job) && (completionMode !== "Indexed" || completions !== parallelism)) {
    return `the annotation ${KUEUE.completionsEqualParallelism} needs an Indexed Job whose completions equal its parallelism`;
  }
  return undefined;
}

export const batchJob: JobKind = {
  group: "batch",
  version: "v1",
  kind: "Job",
  plural: "jobs",
  suspend: ["spec", "suspend"],
  managedBy: ["spec", "managedBy"],
  operator: "kubernetes.io/job-controller",
  isElastic: true,
  endsAfterPods: true,
  copyEndedAfterPods: showsEndOfPods,
  podGroups: (job) => [mainGroup(job)],
  refusal,
  outcome: jobOutcome,
  isActive(job) {
    const { active = 0, terminating = 0 } = jobStatusOf(job);
    return active + terminating > 0;
  },
  arePodsReady(job) {
    const { ready = 0, succeeded = 0, uncountedTerminatedPods, failedIndexes } = jobStatusOf(job);
    const done = succeeded + (uncountedTerminatedPods?.succeeded?.length ?? 0) + countIndexes(failedIndexes);
    return ready + done >= podCount(job);
  },
  localFields(job) {
    if (jobSpec.parse(job.spec).manualSelector) return [];
    const labels = CONTROLLER_LABELS.flatMap((key) => [
      ["metadata", "labels", key],
      ["spec", "template", "metadata", "labels", key],
    ]);
    return [["spec", "selector"], ...labels];
  },
  mergeStatus: mergeJobStatus,
  endedStatus: endedJobStatus,
  stoppedStatus: stoppedJobStatus,
};
