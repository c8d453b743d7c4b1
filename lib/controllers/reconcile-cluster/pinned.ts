import { inParallel } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { retrying } from "../../clients/kube/retry.ts";
import { commit } from "../../clients/manager/commit.ts";
import { isPaused } from "../../clients/manager/control.ts";
import { readJob } from "../../clients/manager/jobs.ts";
import type { Services } from "../../clients/services.ts";
import { type Node, type Pod, pods } from "../../model/api/core.ts";
import { displayName } from "../../model/api/meta.ts";
import { MANAGER, MARK } from "../../model/api/names.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { jobNameOf } from "../../model/jobs/job.ts";
import { kindNamed } from "../../model/jobs/kinds.ts";
import { namesNodes } from "../../model/topology/assignment.ts";
import { byHostname, examineNodes, type Hosts, takesPod, unhealthyNodesOf } from "../../model/topology/failed-nodes.ts";
import { pinOf } from "../../model/topology/pinning.ts";
import { pinnedSetsOf } from "../../model/topology/places.ts";
import { dispatchDue } from "../../model/workload/announce.ts";
import { workerHomeOf } from "../../model/workload/home.ts";
import { isIn, targetCluster } from "../../model/workload/phase.ts";
import { withStatus } from "../../model/workload/stored-state.ts";
import { evicted } from "../../model/workload/transitions.ts";

// What a survey shows about the jobs whose admission names nodes.

const WRITES_AT_ONCE = 8;
/** The most that a Workload's status may list. */
const MAX_UNHEALTHY_NODES = 8;

interface Place {
  readonly cluster: string;
  readonly client: KubeClient;
  readonly hosts: Hosts;
}

async function podGroupsOf({ manager }: Services, { client }: Place, workload: Workload) {
  const { kind: named = "", name = "" } = jobNameOf(workload) ?? {};
  const kind = kindNamed(named);
  const job = kind && (await readJob(workerHomeOf(workload) ? client : manager, kind, { ...workload.metadata, name }));
  return job?.kind.podGroups(job.object) ?? [];
}

async function supervise(
  services: Services,
  { cluster, client, hosts }: Place,
  workload: Workload,
  seen: readonly Pod[],
) {
  if (!namesNodes(workload.status?.admission) || !isIn(workload, "Starting", "Running")) return;
  if ((targetCluster(workload) ?? MANAGER) !== cluster) return;
  const { uid } = workload.metadata;
  // Only the pods that Kueue started on the manager lack the label.
  const own = seen.filter(
    ({ metadata }) => (metadata.labels?.[MARK.workloadUid] ?? (cluster === MANAGER && uid)) === uid,
  );
  const groups = await podGroupsOf(services, { cluster, client, hosts }, workload);
  const listed = unhealthyNodesOf(workload);
  const findings = pinnedSetsOf(workload, own).map((set) =>
    examineNodes(set, groups.find(({ name }) => name === set.name)?.ranks, { hosts, listed }),
  );
  if (findings.some((each) => each.hasPodsToUngate)) await services.publish([dispatchDue(workload)]);
  if (await isPaused(services)) return;

  const failed = [...new Set(findings.flatMap((each) => each.failed))].sort();
  if (findings.some((each) => each.failed.length > 0 && !each.canMove)) {
    const message = `Its node ${failed[0]} failed, and Berth may not patch pods on ${cluster} to give them another.`;
    await commit(services, workload, evicted(workload, { reason: "NodeFailures", message }, services.now()));
    return;
  }
  const unhealthyNodes = failed.slice(0, MAX_UNHEALTHY_NODES).map((name) => ({ name }));
  await commit(services, workload, withStatus(workload, { unhealthyNodes }));
  // A node selector cannot be taken back, so their controller has to make them anew.
  const stranded = findings.flatMap((each) => each.stranded);
  await inParallel(stranded, WRITES_AT_ONCE, (pod) => ignoring([403, 409], client.delete(pods, pod.metadata)));
}

/**
 * Lists failed nodes on their Workloads for `admit` to replace, and tells `dispatch` of pods that are still gated.
 * A job whose pods are all bound to working nodes costs no request. `cluster` is a worker's name, or MANAGER.
 */
export async function supervisePinned(
  services: Services,
  cluster: string,
  client: KubeClient,
  survey: { readonly nodes: readonly Node[] | undefined; readonly pods: readonly Pod[] | undefined },
): Promise<void> {
  if (!survey.nodes || !survey.pods) return;
  const byName = new Map(survey.nodes.map((node) => [node.metadata.name, node]));
  const keyOf = (pod: Pod) => ({ namespace: pod.metadata.namespace, name: pinOf(pod)?.workload ?? "" });
  const byWorkload = Map.groupBy(survey.pods.filter(pinOf), (pod) => displayName(keyOf(pod)));
  const place = { cluster, client, hosts: byHostname(survey.nodes) };
  await inParallel(byWorkload.values(), WRITES_AT_ONCE, async (seen) => {
    const troubled = seen.find((pod) => !takesPod(byName.get(pod.spec.nodeName ?? ""), pod));
    if (!troubled) return;
    await retrying(services.remainingMs, async () => {
      const workload = await services.manager.get(workloads, keyOf(troubled));
      if (workload) await supervise(services, place, workload, seen);
    });
  });
}
