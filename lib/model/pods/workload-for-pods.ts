import { type Pod, pods } from "../api/core.ts";
import { isBeingDeleted } from "../api/meta.ts";
import { KUEUE, MANAGER } from "../api/names.ts";
import { podTemplate, ungatedOf } from "../api/pod.ts";
import type { PodSet, Workload } from "../api/workload.ts";
import { withValueAt } from "../jobs/field-path.ts";
import type { Ranks } from "../jobs/job-kind.ts";
import { haveSameSize, MAX_POD_SETS } from "../jobs/pod-sets.ts";
import { emptyWorkload, ownedBy, termsOf, withOptionsOf } from "../jobs/workload-for.ts";
import { withTopologyRequest } from "../topology/request.ts";
import { withHome, workerHomeOf } from "../workload/home.ts";
import { stored } from "../workload/stored-state.ts";
import {
  admitsFast,
  disagreement,
  groupNameOf,
  groupSizeOf,
  isOver,
  isServing,
  isWaiting,
  jobNameOfPod,
  podProblem,
  roleOf,
  workloadNameOfPod,
} from "./member.ts";

const UID_PREFIX_LENGTH = 13;

export const hasSucceeded = (pod: Pod): boolean => pod.status?.phase === "Succeeded" && !isServing(pod);

/** Those that run or may, with those that have started first, and then the older. */
export const runnable = (members: readonly Pod[]): Pod[] =>
  members
    .filter((pod) => !isOver(pod) && !isBeingDeleted(pod))
    .sort(
      (a, b) =>
        Number(isWaiting(a)) - Number(isWaiting(b)) ||
        (a.metadata.creationTimestamp ?? "").localeCompare(b.metadata.creationTimestamp ?? "") ||
        a.metadata.name.localeCompare(b.metadata.name, "en", { numeric: true }),
    );

/** By role, those that the Workload has noted and these. */
export function succeededBy(workload: Workload, members: readonly Pod[]): Record<string, readonly string[]> {
  const byRole = new Map(Object.entries(stored.succeededPods.read(workload)));
  for (const pod of members.filter(hasSucceeded)) {
    const uid = pod.metadata.uid.slice(0, UID_PREFIX_LENGTH);
    byRole.set(roleOf(pod), [...new Set(byRole.get(roleOf(pod))).add(uid)]);
  }
  return Object.fromEntries(byRole);
}

export function ranksOf({ metadata }: Pod): Ranks | undefined {
  const indexLabel = metadata.annotations?.[KUEUE.podIndexLabel];
  return indexLabel ? { indexLabel } : undefined;
}

/** Whether the pod set's quota covers this pod. */
export function paysFor({ name, template }: PodSet, pod: Pod): boolean {
  const paid = podTemplate.safeParse(template).data;
  return name === roleOf(pod) && paid !== undefined && haveSameSize(paid, pod);
}

function podSetOf(pod: Pod, count: number): PodSet {
  const { nodeName: _bound, ...spec } = ungatedOf(pod, KUEUE.admissionGate).spec;
  const template = { metadata: { annotations: pod.metadata.annotations }, spec };
  return withTopologyRequest({ name: roleOf(pod), count, template }, ranksOf(pod));
}

/** The pod sets that the members make, and how many pods are yet to come. A role keeps the template that it has. */
function podSetsFor(workload: Workload, first: Pod, members: readonly Pod[]) {
  const size = groupSizeOf(first);
  const succeeded = new Map(Object.entries(succeededBy(workload, members)).map(([role, { length }]) => [role, length]));
  const done = [...succeeded.values()].reduce((sum, count) => sum + count, 0);
  const live = Map.groupBy(runnable(members).slice(0, Math.max(0, size - done)), roleOf);
  const podSets = [...new Set([...live.keys(), ...succeeded.keys()])].sort().flatMap((role) => {
    const [pod] = live.get(role) ?? [];
    const count = admitsFast(first) ? size : (live.get(role)?.length ?? 0) + (succeeded.get(role) ?? 0);
    const known = workload.spec.podSets.find((each) => (pod ? paysFor(each, pod) : each.name === role));
    return known ? { ...known, count } : pod ? podSetOf(pod, count) : [];
  });
  const present = admitsFast(first) && live.size ? size : done + [...live.values()].flat().length;
  return { podSets: admitsFast(first) ? podSets.slice(0, 1) : podSets, missing: Math.max(0, size - present) };
}

function problemAmong(first: Pod, members: readonly Pod[]): string | undefined {
  const live = runnable(members);
  const firstOfRole = new Map(live.toReversed().map((pod) => [roleOf(pod), pod]));
  const mostRoles = admitsFast(first) ? 1 : MAX_POD_SETS;
  if (firstOfRole.size > mostRoles)
    return `Its pods are of ${firstOfRole.size} sorts, and this group can have ${mostRoles}. Delete those that differ.`;
  for (const pod of live) {
    const why = podProblem(pod) ?? disagreement(pod, first) ?? disagreement(pod, firstOfRole.get(roleOf(pod)) ?? pod);
    if (why) return `Pod ${pod.metadata.name} cannot be queued: ${why}. Delete it.`;
  }
  return undefined;
}

/** A Workload that holds no quota, as its members would have it now. */
export function inStepWithPods(workload: Workload, members: readonly Pod[]): Workload {
  const [first = members[0]] = runnable(members);
  if (!first) return stored.incomplete.write(workload, { missing: podCountOf(workload) });
  const { podSets, missing } = podSetsFor(workload, first, members);
  const spec = {
    ...workload.spec,
    ...termsOf(first),
    podSets: podSets.length ? podSets.slice(0, MAX_POD_SETS) : workload.spec.podSets,
  };
  const optioned = withOptionsOf(first, jobNameOfPod(first), { ...workload, spec });
  const sized = withValueAt(
    optioned,
    ["metadata", "annotations", KUEUE.podGroupSize],
    first.metadata.annotations?.[KUEUE.podGroupSize],
  );
  const next = stored.incomplete.write(sized, { missing: missing || undefined, problem: problemAmong(first, members) });
  // These pods have been through their worker's admission, so the manager's defaults say nothing about them.
  const worker = workerHomeOf(next);
  return worker ? stored.podAnswers.write(next, new Map([[worker, { pods: spec.podSets.map(() => ({})) }]])) : next;
}

export const podCountOf = ({ spec }: Workload): number => spec.podSets.reduce((sum, { count }) => sum + count, 0);

export function newWorkloadForPods(first: Pod, members: readonly Pod[], worker: string | undefined, nowMs: number) {
  const key = { namespace: first.metadata.namespace, name: workloadNameOfPod(first, worker) };
  const empty = withHome(emptyWorkload(key, first, nowMs), worker ?? MANAGER);
  const owned = groupNameOf(first)
    ? withValueAt(empty, ["metadata", "annotations", KUEUE.isGroupWorkload], "true")
    : ownedBy({ kind: pods, object: first, home: worker }, empty);
  return inStepWithPods(owned, members);
}
