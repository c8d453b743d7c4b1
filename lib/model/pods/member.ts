import { hasEnded, type Pod } from "../api/core.ts";
import type { JobName } from "../api/events.ts";
import { contentDigestOf, isBeingDeleted, type KubeObject, shortHash } from "../api/meta.ts";
import { KUEUE, MARK, OPTION } from "../api/names.ts";
import { hasGate, type PodTemplate } from "../api/pod.ts";
import { POD, POD_GROUP, queueNameOf, workloadNameFor } from "../jobs/job.ts";
import { optionProblem } from "../jobs/job-problems.ts";
import { haveSameSize } from "../jobs/pod-sets.ts";

// A queued pod is held by a scheduling gate. Alone or with the rest of its group, it is a member of one Workload.

/** The group's name goes into its Workload's, which may get a suffix. */
const GROUP_NAME = /^[a-z0-9]([a-z0-9.-]{0,241}[a-z0-9])?$/;
export const MAX_GROUP_SIZE = 10_000;

export const QUEUED_PODS = `${KUEUE.managed}=true,${KUEUE.queueName}`;

const annotation = ({ metadata }: KubeObject, key: string) => metadata.annotations?.[key];

export const groupNameOf = (pod: KubeObject): string | undefined =>
  annotation(pod, KUEUE.podGroup) || pod.metadata.labels?.[KUEUE.podGroup] || undefined;

export const groupSizeOf = (pod: KubeObject): number =>
  groupNameOf(pod) ? Number(annotation(pod, KUEUE.podGroupSize)) : 1;

/** Its first pod stands for all. */
export const admitsFast = (pod: KubeObject): boolean => annotation(pod, KUEUE.fastAdmission) === "true";

/** It never finishes. */
export const isServing = (pod: KubeObject): boolean => annotation(pod, KUEUE.serving) === "true";

export const isRetriable = (pod: KubeObject): boolean => annotation(pod, KUEUE.retriable) !== "false";

export function jobNameOfPod(pod: KubeObject): JobName {
  const group = groupNameOf(pod);
  return group ? { kind: POD_GROUP, name: group } : { kind: POD, name: pod.metadata.name };
}

/** As in Kueue, but two workers may each have a group of one name. */
export function workloadNameOfPod(pod: KubeObject, worker: string | undefined): string {
  const group = groupNameOf(pod);
  if (!group) return workloadNameFor({ kind: POD, group: "" }, pod.metadata.name, pod.metadata.uid);
  return worker ? `${group}-${shortHash(worker)}` : group;
}

/** Pods that are alike in size and in the nodes that they may use share a pod set. */
export function roleOf(pod: Pod): string {
  if (!groupNameOf(pod)) return "main";
  const { containers, initContainers = [], resources, overhead, resourceClaims, ...spec } = pod.spec;
  const sizes = [containers, initContainers].map((list) => list.map((each) => each.resources));
  const reach = [spec.nodeSelector, spec.affinity, spec.tolerations, spec.runtimeClassName, spec.priorityClassName];
  const own = () => contentDigestOf([sizes, resources, overhead, resourceClaims, reach]).slice(0, 8);
  return pod.metadata.labels?.[KUEUE.podSet] ?? annotation(pod, KUEUE.role) ?? own();
}

export const isWaiting = (pod: PodTemplate): boolean => hasGate(pod, KUEUE.admissionGate);

export const hasPodFinalizer = ({ metadata }: KubeObject): boolean =>
  metadata.finalizers?.includes(KUEUE.managed) ?? false;

/** It uses no node, and never will again. */
export const isOver = (pod: Pod): boolean =>
  hasEnded(pod) || (isBeingDeleted(pod) && (!pod.spec.nodeName || pod.metadata.deletionGracePeriodSeconds === 0));

/** One that is over counts only while Berth has yet to record that. */
export const isMember = (pod: Pod): boolean => !isOver(pod) || hasPodFinalizer(pod);

/** Why the pod cannot be queued as it is written, as the end of a sentence. */
export function podProblem(pod: Pod): string | undefined {
  const [group, size, role] = [groupNameOf(pod), groupSizeOf(pod), annotation(pod, KUEUE.role)];
  if (!group && annotation(pod, KUEUE.podGroupSize)) return `it has ${KUEUE.podGroupSize}, and no ${KUEUE.podGroup}`;
  if (group && !GROUP_NAME.test(group))
    return `"${group}" cannot name a pod group: use small letters, digits and dashes`;
  if (!Number.isInteger(size) || size < 1 || size > MAX_GROUP_SIZE)
    return `the annotation ${KUEUE.podGroupSize} must be a whole number from 1 to ${MAX_GROUP_SIZE}`;
  if (role !== undefined && !/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(role))
    return `"${role}" in the annotation ${KUEUE.role} cannot name a pod set`;
  if (annotation(pod, OPTION.clusters)) return `a pod runs where it is made, so ${OPTION.clusters} cannot apply`;
  return optionProblem(pod);
}

/** What all members of a group have in common. */
export const groupTermsOf = (pod: KubeObject) => ({
  queue: queueNameOf(pod),
  size: groupSizeOf(pod),
  "priority class": pod.metadata.labels?.[KUEUE.priorityClass],
});

export function termsDiffer(own: ReturnType<typeof groupTermsOf>, group: Partial<typeof own>): string | undefined {
  const theirs = new Map(Object.entries(group));
  const [term, value] = Object.entries(own).find(([key, each]) => theirs.has(key) && theirs.get(key) !== each) ?? [];
  return term && `its ${term} is ${value ?? "unset"}, and that of its group is ${theirs.get(term) ?? "unset"}`;
}

/** Why two stored pods cannot be in one group. */
export function disagreement(pod: Pod, other: Pod): string | undefined {
  const isLarger = roleOf(pod) === roleOf(other) && !haveSameSize(pod, other);
  return (
    termsDiffer(groupTermsOf(pod), groupTermsOf(other)) ??
    (isLarger ? `it has the role of ${other.metadata.name}, and other requests` : undefined)
  );
}

/** With a worker's label, it is queued by the manager of that UID. */
export const isQueuedBy = ({ metadata }: KubeObject, managerUid: string): boolean =>
  (metadata.labels?.[MARK.manager] ?? managerUid) === managerUid;

/**
 * Written longest ago first. Each gate is taken off on condition of the pod's version, and whoever looks later picks
 * the very pods that another is about to ungate, so two invocations never let out too many.
 */
export const inUngatingOrder = (pods: readonly Pod[]): Pod[] =>
  pods.toSorted((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion));
