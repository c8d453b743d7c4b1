import { toMilliseconds } from "../api/duration.ts";
import type { KubeObject } from "../api/meta.ts";
import { KUEUE, OPTION } from "../api/names.ts";
import { messageOf } from "../api/problems.ts";
import { isElastic, whyNotElastic } from "./elastic.ts";
import { type Job, managedByOf, queueNameOf } from "./job.ts";
import { podSetsOf } from "./pod-sets.ts";
import { isQueueName } from "./route.ts";

const LARGEST_INT32 = 2 ** 31 - 1;

const ADMISSION_GATES = "kueue.x-k8s.io/admission-gated-by";

/** What is wrong with the labels and annotations of a job or pod, as the end of a sentence. */
export function optionProblem({ metadata }: KubeObject): string | undefined {
  const queue = queueNameOf({ metadata });
  if (queue && !isQueueName(queue))
    return `"${queue}" in the label ${KUEUE.queueName} cannot be the name of a LocalQueue`;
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
  if (job.kind.withHold && managedByOf(job) !== KUEUE.multiKueue)
    return `this kind has no suspend field, so it needs a queue that sends it to a worker. To run it where it is made, label its pod templates as a pod group instead`;
  try {
    podSetsOf(job);
    return optionProblem(job.object) ?? job.kind.refusal?.(job.object);
  } catch (error) {
    return messageOf(error);
  }
}

export const ignoredGates = ({ metadata }: KubeObject): string[] =>
  metadata.annotations?.[ADMISSION_GATES] === undefined
    ? []
    : [`${ADMISSION_GATES}: Berth has no admission gates: the job is queued at once.`];

/** What the job asks of Kueue that Berth does not do. */
export function unsupportedFeatures(job: Job): string[] {
  const why = isElastic(job.object) && whyNotElastic(job);
  return [
    ...(why ? [`${KUEUE.elasticJob}: ${why}, so a change of size requeues the job.`] : []),
    ...ignoredGates(job.object),
  ];
}
