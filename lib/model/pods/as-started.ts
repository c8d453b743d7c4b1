import type { Pod } from "../api/core.ts";
import { KUEUE, MARK } from "../api/names.ts";
import { gatedBy, ungatedOf } from "../api/pod.ts";
import type { Labels } from "../api/selector.ts";
import type { Workload } from "../api/workload.ts";
import { type Flavors, withAdditions } from "../jobs/pod-additions.ts";
import { topologyAssignmentOf } from "../topology/assignment.ts";
import { unhealthyNodesOf } from "../topology/failed-nodes.ts";
import { TOPOLOGY_GATE } from "../topology/pinning.ts";
import { placeGatedPods } from "../topology/places.ts";
import { reservationIdOf } from "../workload/phase.ts";
import { isWaiting, roleOf } from "./member.ts";
import { ranksOf } from "./workload-for-pods.ts";

/** By UID, what each pod of one role adds to its node selector. One whose node has failed is left out. */
function placesOf(workload: Workload, name: string, due: readonly Pod[], members: readonly Pod[]): Map<string, Labels> {
  const granted = workload.status?.admission?.podSetAssignments.find((each) => each.name === name);
  const assignment = granted && topologyAssignmentOf(granted);
  if (!assignment) return new Map(due.map(({ metadata }) => [metadata.uid, {}]));
  const started = members.filter((pod) => roleOf(pod) === name && !isWaiting(pod));
  const pods = [...started, ...due.map((pod) => gatedBy(pod, TOPOLOGY_GATE))];
  const { turns } = placeGatedPods(
    { name, assignment, pods },
    due[0] && ranksOf(due[0]),
    new Set(unhealthyNodesOf(workload)),
  );
  return new Map(turns.flat().map(({ pod, place }) => [pod.metadata.uid, place]));
}

/** Each pod that is due, with its flavors' selectors and its place, and without its gate. Throws a Contradiction. */
export function asStarted(
  workload: Workload,
  due: readonly Pod[],
  members: readonly Pod[],
  flavors: Flavors,
  labels: Labels,
): Map<Pod, Pod> {
  const { name, uid } = workload.metadata;
  const started = new Map<Pod, Pod>();
  for (const [role, own] of Map.groupBy(due, roleOf)) {
    const places = placesOf(workload, role, own, members);
    for (const pod of own.filter(({ metadata }) => places.has(metadata.uid))) {
      const { metadata, spec } = withAdditions(
        ungatedOf(pod, KUEUE.admissionGate, TOPOLOGY_GATE),
        workload,
        role,
        flavors,
      );
      const marks = {
        labels: { ...metadata?.labels, ...labels, [KUEUE.podSet]: role, [MARK.workloadUid]: uid },
        annotations: {
          ...metadata?.annotations,
          [KUEUE.workload]: name,
          [MARK.reservation]: reservationIdOf(workload),
        },
      };
      const nodeSelector = { ...spec.nodeSelector, ...places.get(pod.metadata.uid) };
      const placed = Object.keys(nodeSelector).length ? { ...spec, nodeSelector } : spec;
      started.set(pod, { ...pod, metadata: { ...pod.metadata, ...marks }, spec: placed });
    }
  }
  return started;
}
