import { type Pod, pods } from "../api/core.ts";
import type { Workload } from "../api/workload.ts";
import type { Job } from "../jobs/job.ts";
import type { JobKind, PodGroup } from "../jobs/job-kind.ts";

// Priorities, claims and ProvisioningRequests are worked out from a job. These let pods stand for one, to be read only.

const kindWith = (groups: readonly PodGroup[]): JobKind => ({
  ...pods,
  suspend: ["spec", "suspend"],
  podGroups: () => groups,
  outcome: () => undefined,
  isActive: () => false,
  arePodsReady: () => false,
});

const LONE = kindWith([{ name: "main", count: 1, template: [] }]);

export const podsAsJob = (pod: Pod): Job => ({ kind: LONE, object: pod });

export function podSetsAsJob({ metadata, spec: { podSets } }: Workload, first: Pod): Job {
  const groups = podSets.map(({ name, count }, at) => ({ name, count, template: ["spec", "podSets", at, "template"] }));
  const { annotations } = first.metadata;
  return { kind: kindWith(groups), object: { metadata: { ...metadata, annotations }, spec: { podSets } } };
}
