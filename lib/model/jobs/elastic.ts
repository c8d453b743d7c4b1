import type { KubeObject } from "../api/meta.ts";
import { KUEUE } from "../api/names.ts";
import { formatAmount, toAmount } from "../api/quantity.ts";
import type { Admission, PodSet, Workload } from "../api/workload.ts";
import { withValueAt } from "./field-path.ts";
import type { Job } from "./job.ts";
import type { JobObject } from "./job-kind.ts";
import { podSetsOf } from "./pod-sets.ts";

// An elastic job keeps one Workload and one reservation. Its pod sets count the pods that it wants, and its admission
// those that it has quota for. Admission raises the second, and dispatch lowers it once pods have gone.

/** Of a job, whether it asks to be. */
export const isElastic = ({ metadata }: KubeObject): boolean => metadata.annotations?.[KUEUE.elasticJob] === "true";

/** Why a job that asks to be elastic is not. */
export function whyNotElastic(job: Job): string | undefined {
  if (!job.kind.isElastic) return "only a Job or a RayCluster can be elastic";
  const podSets = podSetsOf(job);
  if (podSets.some(({ minCount }) => minCount !== undefined)) return `it does not combine with ${KUEUE.minParallelism}`;
  return podSets.some(({ topologyRequest }) => topologyRequest) ? "it does not combine with a topology" : undefined;
}

const grantedTo = ({ status }: Workload, podSet: string): number | undefined =>
  status?.admission?.podSetAssignments.find(({ name }) => name === podSet)?.count;

/** How many pods of a pod set may run. */
export function allowedIn(workload: Workload, podSet: string): number {
  const wanted = workload.spec.podSets.find(({ name }) => name === podSet)?.count ?? 0;
  return Math.min(wanted, grantedTo(workload, podSet) ?? wanted);
}

/** How many pods each pod set wants beyond its quota. Negative where it has quota to give back. */
export const growthOf = (workload: Workload): number[] =>
  workload.spec.podSets.map(({ name, count }) => count - (grantedTo(workload, name) ?? count));

export const isResizing = (workload: Workload): boolean =>
  isElastic(workload) && growthOf(workload).some((pods) => pods !== 0);

/** The job with as many pods as may run. */
export const sizedFor = ({ kind, object }: Job, workload: Workload): JobObject =>
  kind
    .podGroups(object)
    .reduce(
      (next, { name, scale }) =>
        scale ? withValueAt(next, scale.field, Math.floor(allowedIn(workload, name) / scale.podsEach)) : next,
      object,
    );

/** An elastic Workload with the counts of these pod sets. Any other stays as it is. */
export function resized(workload: Workload, podSets: readonly PodSet[]): Workload {
  if (!isElastic(workload)) return workload;
  const countOf = (own: PodSet) => podSets.find(({ name }) => name === own.name)?.count ?? own.count;
  if (workload.spec.podSets.every((own) => own.count === countOf(own))) return workload;
  const counted = workload.spec.podSets.map((own) => ({ ...own, count: countOf(own) }));
  return { ...workload, spec: { ...workload.spec, podSets: counted } };
}

/** The admission without the quota of the pods that these pod sets no longer want. */
export function shrunk(workload: Workload, admission: Admission, podSets: readonly string[]): Admission {
  const podSetAssignments = admission.podSetAssignments.map((each) => {
    const [count, before] = [allowedIn(workload, each.name), BigInt(each.count ?? 0)];
    if (!podSets.includes(each.name) || count >= before) return each;
    const usage = Object.entries(each.resourceUsage ?? {}).map(([resource, total]) => [
      resource,
      formatAmount(resource, (toAmount(resource, total) * BigInt(count) + before - 1n) / before),
    ]);
    return { ...each, count, resourceUsage: Object.fromEntries(usage) };
  });
  return { ...admission, podSetAssignments };
}
