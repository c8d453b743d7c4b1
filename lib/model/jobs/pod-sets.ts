import { isDeepStrictEqual } from "node:util";
import { type Container, type PodTemplate, podTemplate, wasStarted } from "../api/pod.ts";
import { describeProblems, fieldPath } from "../api/problems.ts";
import { toNanos } from "../api/quantity.ts";
import type { PodSet, Workload } from "../api/workload.ts";
import { withTopologyRequest } from "../topology/request.ts";
import { valueAt } from "./field-path.ts";
import { type Job, withoutLocalFields } from "./job.ts";
import type { JobObject, PodGroup } from "./job-kind.ts";

export const MAX_POD_SETS = 18;

/** Throws an error that names the field at fault. */
export function templateOf(object: JobObject, group: PodGroup): PodTemplate {
  const parsed = podTemplate.safeParse(
    group.derived?.template ?? valueAt(object, group.template) ?? group.defaultTemplate,
  );
  if (!parsed.success)
    throw new Error(`${fieldPath(group.template)} is not a pod template (${describeProblems(parsed.error)})`);
  return parsed.data;
}

export const templatesOf = ({ kind, object }: Job): PodTemplate[] =>
  kind.podGroups(object).map((group) => templateOf(object, group));

/** Throws if the job cannot be read, or has no pods to queue. */
export function podSetsOf(job: Job): PodSet[] {
  const groups = job.kind.podGroups(job.object);
  if (!groups.length || groups.length > MAX_POD_SETS) {
    throw new Error(`it has ${groups.length} groups of pods, and a Workload holds from 1 to ${MAX_POD_SETS}`);
  }
  const portable = withoutLocalFields(job);
  return groups.map((group) => {
    const written = templateOf(portable, group);
    const { name, count, minCount, ranks } = group;
    return withTopologyRequest({ name, count, minCount, template: group.asRun?.(written) ?? written }, ranks);
  });
}

function sizeOf({ spec }: PodTemplate) {
  const exact = (list: Readonly<Record<string, string | number>> = {}) =>
    Object.fromEntries(Object.entries(list).map(([name, value]) => [name, toNanos(value) ?? value]));
  const size = ({ resources, restartPolicy }: Pick<Container, "resources" | "restartPolicy">) => [
    exact(resources?.requests),
    exact(resources?.limits),
    restartPolicy,
  ];
  const pod = size({ resources: spec.resources });
  const claims = spec.resourceClaims?.map(({ resourceClaimTemplateName }) => resourceClaimTemplateName) ?? [];
  return [spec.containers.map(size), (spec.initContainers ?? []).map(size), pod, spec.runtimeClassName, claims];
}

const reachOf = ({ spec }: PodTemplate) => [
  spec.nodeSelector ?? {},
  spec.tolerations ?? [],
  spec.affinity?.nodeAffinity ?? {},
];

export const haveSameSize = (a: PodTemplate, b: PodTemplate): boolean => isDeepStrictEqual(sizeOf(a), sizeOf(b));
export const haveSameReach = (a: PodTemplate, b: PodTemplate): boolean => isDeepStrictEqual(reachOf(a), reachOf(b));

/** Whether the Workload still asks for what the job would use. */
export function describes(workload: Workload, podSets: readonly PodSet[]): boolean {
  const stored = workload.spec.podSets;
  return (
    stored.length === podSets.length &&
    podSets.every((current, index) => {
      const asked = stored[index];
      const was = podTemplate.safeParse(asked?.template).data;
      if (!asked || !was || asked.name !== current.name) return false;
      const is = podTemplate.parse(current.template);
      if (!haveSameSize(was, is)) return false;
      const admitted = workload.status?.admission?.podSetAssignments[index]?.count;
      const partial = asked.minCount !== undefined && current.count === admitted;
      if (!wasStarted(is) && !haveSameReach(was, is)) return false;
      return partial || (asked.count === current.count && asked.minCount === current.minCount);
    })
  );
}
