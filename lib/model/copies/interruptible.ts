import * as z from "zod";
import type { WorkerClusterStatus } from "../api/berth.ts";
import { NODE_LABEL } from "../api/capacity.ts";
import type { Labels, Requirement } from "../api/selector.ts";
import { withValueAt } from "../jobs/field-path.ts";
import type { Job } from "../jobs/job.ts";
import type { JobKind, JobObject } from "../jobs/job-kind.ts";
import { batchJob } from "../jobs/kinds/batch-job.ts";
import { withFieldsOf } from "../jobs/pod-additions.ts";
import { templateOf, templatesOf } from "../jobs/pod-sets.ts";

// What a copy is given on a worker whose nodes may be taken back.

const CAPACITY_LABELS = [NODE_LABEL.capacityType, NODE_LABEL.groupCapacityType, "node.kubernetes.io/lifecycle"];

const capacityTypesIn = (labels: Labels = {}) => CAPACITY_LABELS.flatMap((key) => labels[key]?.toLowerCase() ?? []);

/** Whether the worker has or may launch spot nodes or Capacity Blocks, and some pod of the job does not rule them out. */
export function mayBeInterrupted(job: Job, { pools = [], nodeShapes = [] }: WorkerClusterStatus = {}): boolean {
  const isOffered =
    pools.some((pool) => pool.capacityTypes.includes("spot") || pool.reservations?.some(({ drainsAt }) => drainsAt)) ||
    nodeShapes.some(
      ({ labels, varyingLabels }) =>
        capacityTypesIn(labels).includes("spot") || varyingLabels?.some((key) => CAPACITY_LABELS.includes(key)),
    );
  const isOnDemand = (type: string) => type === "on-demand" || type === "on_demand";
  return isOffered && templatesOf(job).some(({ spec }) => !capacityTypesIn(spec.nodeSelector).some(isOnDemand));
}

const TERMS = [
  "spec",
  "affinity",
  "nodeAffinity",
  "requiredDuringSchedulingIgnoredDuringExecution",
  "nodeSelectorTerms",
];

/** Terms are alternatives, so each of a template's own is narrowed. An empty one matches no node, and stays so. */
export function withExclusions<T extends JobObject>(kind: JobKind, copy: T, exclusions: readonly Requirement[]): T {
  if (!exclusions.length) return copy;
  return kind.podGroups(copy).reduce((next, group) => {
    const template = templateOf(copy, group);
    const own = template.spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
    const terms = own?.nodeSelectorTerms.map((term) =>
      term.matchExpressions?.length || term.matchFields?.length
        ? { ...term, matchExpressions: [...(term.matchExpressions ?? []), ...exclusions] }
        : term,
    );
    return withFieldsOf(next, group, withValueAt(template, TERMS, terms ?? [{ matchExpressions: exclusions }]));
  }, copy);
}

export const DISRUPTION_TARGET = "DisruptionTarget";
const MAX_RULES = 20;

const rule = z.looseObject({
  action: z.string(),
  onPodConditions: z.array(z.looseObject({ type: z.string() })).nullish(),
});
const jobSpec = z.object({
  parallelism: z.int().default(1),
  completions: z.int().optional(),
  podFailurePolicy: z.object({ rules: z.array(rule) }).default({ rules: [] }),
  template: z.object({ spec: z.object({ restartPolicy: z.string().optional() }) }),
});

/** What a Job's `podFailurePolicy` does about a disrupted pod, if it says. */
export function actionOnDisruption({ kind, object }: Job): string | undefined {
  const rules = kind === batchJob ? jobSpec.parse(object.spec).podFailurePolicy.rules : [];
  return rules.find(({ onPodConditions }) => onPodConditions?.some(({ type }) => type === DISRUPTION_TARGET))?.action;
}

/**
 * A requeue would run a Job's finished pods again. So one of several pods replaces a lost pod by itself, without
 * counting it. Its own rules go first. Kubernetes takes a policy only with these two other settings.
 */
export function ignoringDisruptions<T extends JobObject>(kind: JobKind, copy: T): T {
  if (kind !== batchJob || actionOnDisruption({ kind, object: copy })) return copy;
  const { parallelism, completions = parallelism, podFailurePolicy, template } = jobSpec.parse(copy.spec);
  if (completions < 2 || template.spec.restartPolicy !== "Never" || podFailurePolicy.rules.length >= MAX_RULES)
    return copy;
  const ignore = { action: "Ignore", onPodConditions: [{ type: DISRUPTION_TARGET, status: "True" }] };
  const spec = { ...copy.spec, podFailurePolicy: { rules: [...podFailurePolicy.rules, ignore] } };
  return { ...copy, spec: { ...spec, podReplacementPolicy: "Failed" } };
}
