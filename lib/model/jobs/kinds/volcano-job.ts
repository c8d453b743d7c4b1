import * as z from "zod";
import { valueAt, withValueAt } from "../field-path.ts";
import type { JobKind, JobObject } from "../job-kind.ts";
import { count, counter, HELD_ANNOTATION, specReader, statusText } from "./fields.ts";

// It has neither `suspend` nor `managedBy`. A manager without Volcano runs none, and a copy is held by having no
// replicas, which Volcano lets change later and takes for no outcome.

/** On a held copy: JSON, the counts that it starts with. */
const SIZES = ["metadata", "annotations", "berth.dev/held-sizes"];

const size = z.object({ replicas: count.default(0), minAvailable: count.optional() });
const sizes = z.object({ minAvailable: count.optional(), tasks: z.array(size) });
const specOf = specReader(
  z.object({ tasks: z.array(z.object({ name: z.string().optional(), partitionPolicy: z.unknown().optional() })) }),
);
const statedSizes = specReader(sizes);

function sizesOf(job: JobObject): z.infer<typeof sizes> {
  const held = valueAt(job, SIZES);
  return typeof held === "string" ? sizes.parse(JSON.parse(held)) : statedSizes(job);
}

function withHold(copy: JobObject, isHeld: boolean): JobObject {
  const wanted = sizesOf(copy);
  const sized = wanted.tasks.reduce((next, { replicas, minAvailable = replicas }, at) => {
    const counted = withValueAt(next, ["spec", "tasks", at, "replicas"], isHeld ? 0 : replicas);
    return withValueAt(counted, ["spec", "tasks", at, "minAvailable"], isHeld ? 0 : minAvailable);
  }, copy);
  const gang = wanted.minAvailable || wanted.tasks.reduce((sum, each) => sum + (each.minAvailable ?? each.replicas), 0);
  const whole = withValueAt(sized, ["spec", "minAvailable"], isHeld ? 0 : gang);
  return withValueAt(whole, SIZES, isHeld ? JSON.stringify(wanted) : undefined);
}

const counters = z.object({ pending: counter, running: counter, terminating: counter, succeeded: counter });
const countersOf = (job: JobObject) => counters.parse(job.status ?? {});

export const volcanoJob: JobKind = {
  group: "batch.volcano.sh",
  version: "v1alpha1",
  kind: "Job",
  plural: "jobs",
  suspend: HELD_ANNOTATION,
  withHold,
  managedBy: ["metadata", "annotations", "berth.dev/run-by"],
  // minAvailable is the gang's size and no ceiling, so every replica is charged.
  podGroups: (job) =>
    specOf(job).tasks.map(({ name }, at) => ({
      name: name || `default${at}`,
      count: sizesOf(job).tasks[at]?.replicas ?? 0,
      template: ["spec", "tasks", at, "template"],
      ranks: { indexLabel: "volcano.sh/task-index" },
    })),
  refusal(job) {
    if (valueAt(job, SIZES) !== undefined) return `the annotation ${SIZES.at(-1)} is for Berth's own copies`;
    const isPartitioned = specOf(job).tasks.some(({ partitionPolicy }) => partitionPolicy);
    return isPartitioned
      ? "a task has a partitionPolicy, with which Volcano would not let its copy be held"
      : undefined;
  },
  outcome(job) {
    const phase = statusText(job, "state", "phase");
    if (!["Completed", "Failed", "Terminated"].includes(phase)) return undefined;
    return { succeeded: phase === "Completed", message: statusText(job, "state", "message") };
  },
  endedStatus: (_, { succeeded, message }, now) => ({
    state: { phase: succeeded ? "Completed" : "Failed", message, lastTransitionTime: now },
  }),
  isActive(job) {
    const { pending, running, terminating } = countersOf(job);
    return pending + running + terminating > 0;
  },
  arePodsReady: (job) => statusText(job, "state", "phase") === "Running" && countersOf(job).running > 0,
  // The fleet's Queue has been applied. The worker's Volcano need not have one of that name.
  localFields: () => [["spec", "queue"]],
};
