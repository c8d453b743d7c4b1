import { toMilliseconds } from "../api/duration.ts";
import { KUEUE, OPTION } from "../api/names.ts";
import { messageOf } from "../api/problems.ts";
import { type Job, queueNameOf } from "./job.ts";
import { podSetsOf, templatesOf } from "./pod-sets.ts";
import { isQueueName } from "./route.ts";

const LARGEST_INT32 = 2 ** 31 - 1;

const UNSUPPORTED_ON_JOB = {
  "kueue.x-k8s.io/elastic-job": "Berth has no elastic jobs: a change of size requeues the job",
  "kueue.x-k8s.io/admission-gated-by": "Berth has no admission gates: the job is queued at once",
};

function optionProblem({ object: { metadata } }: Job): string | undefined {
  const seconds = metadata.labels?.[KUEUE.maxExecutionSeconds];
  if (seconds !== undefined && !(/^[1-9]\d*$/.test(seconds) && Number(seconds) <= LARGEST_INT32)) {
    return `the label ${KUEUE.maxExecutionSeconds} must be a positive whole number of seconds`;
  }
  const wrong = [OPTION.workerLostTimeout, OPTION.startTimeout, OPTION.partialStartTimeout, OPTION.runLease].find(
    (key) => {
      const value = metadata.annotations?.[key];
      return value !== undefined && value !== "never" && toMilliseconds(value) === undefined;
    },
  );
  return wrong && `the annotation ${wrong} must be a duration such as 15m, or "never"`;
}

/** Why the job cannot be queued as it is written, as the end of a sentence. */
export function whyUnqueueable(job: Job): string | undefined {
  const queue = queueNameOf(job.object);
  if (queue && !isQueueName(queue))
    return `"${queue}" in the label ${KUEUE.queueName} cannot be the name of a LocalQueue`;
  try {
    podSetsOf(job);
    return optionProblem(job) ?? job.kind.refusal?.(job.object);
  } catch (error) {
    return messageOf(error);
  }
}

/** What the job asks of Kueue that Berth does not do. */
export function unsupportedFeatures(job: Job): string[] {
  const annotations = job.object.metadata.annotations ?? {};
  const warnings = Object.entries(UNSUPPORTED_ON_JOB).flatMap(([key, why]) =>
    key in annotations ? [`${key}: ${why}.`] : [],
  );
  if (templatesOf(job).some(({ spec }) => spec.resourceClaims?.length)) {
    warnings.push("resourceClaims: Berth cannot charge quota for DRA claims, so the job will not be admitted.");
  }
  return warnings;
}
