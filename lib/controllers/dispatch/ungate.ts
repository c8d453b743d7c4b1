import { setTimeout as sleep } from "node:timers/promises";
import { all, inParallel } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { hasVanished, ignoring, isConflict, isRefusal } from "../../clients/kube/errors.ts";
import { recordEvent } from "../../clients/kube/record-event.ts";
import { save } from "../../clients/kube/save.ts";
import type { Services } from "../../clients/services.ts";
import { nodes, pods } from "../../model/api/core.ts";
import { KUEUE, MANAGER, MARK } from "../../model/api/names.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import type { Job } from "../../model/jobs/job.ts";
import { templatesOf } from "../../model/jobs/pod-sets.ts";
import { namesNodes } from "../../model/topology/assignment.ts";
import { byHostname, closedHosts, unhealthyNodesOf } from "../../model/topology/failed-nodes.ts";
import { isGated, withoutGate } from "../../model/topology/pinning.ts";
import {
  hostsIn,
  isLive,
  lacksPods,
  type Move,
  type PinnedSet,
  pinnedSetsOf,
  placeGatedPods,
} from "../../model/topology/places.ts";
import { HOSTNAME } from "../../model/topology/request.ts";
import { dispatchDue } from "../../model/workload/announce.ts";
import { copyCluster, isIn, reservationIdOf } from "../../model/workload/phase.ts";

// Pods are never hooked, and an operator does not change its job's status for each pod that it makes. So an invocation
// stays while pods keep coming, and `reconcile-cluster` tells of those that come later.

const QUIET_MS = 3000;
const PAUSE_MS = 250;
const MAX_STAY_MS = 20_000;
const TIME_TO_LEAVE_MS = 15_000;
const PATCHES_AT_ONCE = 16;
const HOSTS_IN_A_QUERY = 200;
const OPEN_HOSTS_MS = 5000;

interface Gang {
  readonly services: Services;
  /** The cluster that has the pods. */
  readonly client: KubeClient;
  readonly running: Job;
  hasTime(): boolean;
}

/** The assignment rests on the last survey. A pod that is pinned to a node which has closed since can only be deleted. */
function readClosedHosts({ services, client }: Gang, { metadata }: Workload, set: PinnedSet): Promise<Set<string>> {
  const key = `closed hosts ${metadata.uid}/${metadata.resourceVersion}/${set.name}`;
  const lifetimeMs = (closed: Set<string>) => (closed.size ? 0 : OPEN_HOSTS_MS);
  return services.manager.cache.get(key, lifetimeMs, async () => {
    const parts = Map.groupBy(hostsIn(set.assignment), (_, at) => Math.floor(at / HOSTS_IN_A_QUERY));
    const lists = [...parts.values()].map((hosts) =>
      client.list(nodes, { labelSelector: `${HOSTNAME} in (${hosts})` }),
    );
    const found = await ignoring([403], all(lists));
    return found ? closedHosts(set, byHostname(found.flatMap(({ items }) => items))) : new Set<string>();
  });
}

/** Stops at the first move that fails, as `placeGatedPods` requires. A conflict is another invocation at the same work. */
async function makeMoves({ client, hasTime }: Gang, turns: readonly (readonly Move[])[]): Promise<void> {
  let hasFailed = false;
  for (const turn of turns) {
    await inParallel(turn, PATCHES_AT_ONCE, async ({ pod, place }) => {
      if (hasFailed || !hasTime()) return;
      const spec = { ...withoutGate(pod).spec, nodeSelector: { ...pod.spec.nodeSelector, ...place } };
      await save(client, pods, pod, { ...pod, spec }).catch((error: unknown) => {
        hasFailed = true;
        if (!isConflict(error) && !hasVanished(error)) throw error;
      });
    });
  }
}

/** The pods are read before the Workload, so none of them is of a later reservation than its assignment. */
async function ungateOnce(gang: Gang, seen: Workload): Promise<"busy" | "lacking" | "done"> {
  const { services, client, running } = gang;
  const { namespace, uid } = seen.metadata;
  const isKueues = templatesOf(running).some((each) => isGated(each) && !each.metadata?.labels?.[MARK.workloadUid]);
  const { items } = await client.list(pods, {
    namespace,
    labelSelector: isKueues ? KUEUE.podSet : `${MARK.workloadUid}=${uid}`,
  });
  const workload = await services.manager.get(workloads, seen.metadata);
  if (workload?.metadata.uid !== uid || reservationIdOf(workload) !== reservationIdOf(seen)) return "done";
  if (!isIn(workload, "Starting", "Running")) return "done";

  const [sets, listed] = [pinnedSetsOf(workload, items), unhealthyNodesOf(workload)];
  const groups = running.kind.podGroups(running.object);
  let [isBusy, hasNews] = [false, false];
  for (const set of sets.filter((each) => each.pods.some((pod) => isLive(pod) && isGated(pod)))) {
    const closed = new Set([...listed, ...(await readClosedHosts(gang, workload, set))]);
    const { turns, awaited } = placeGatedPods(set, groups.find(({ name }) => name === set.name)?.ranks, closed);
    await makeMoves(gang, turns);
    isBusy ||= turns.length > 0;
    hasNews ||= awaited.some((host) => !listed.includes(host));
  }
  const name = workload.status?.clusterName ?? MANAGER;
  if (hasNews && services.manager.cache.allows(`closed host ${name}`, 0.5, 2))
    await services.publish([{ type: "ClusterChanged", name }]);
  return isBusy ? "busy" : sets.some(lacksPods) ? "lacking" : "done";
}

/** Gives each gated pod of a started job its place. It does nothing for a job whose admission names no nodes. */
export async function ungatePods(
  services: Services,
  client: KubeClient,
  workload: Workload,
  running: Job,
): Promise<void> {
  if (!namesNodes(workload.status?.admission)) return;
  // A job that runs in place gets its gate with its start, so `running` may not show it yet.
  if (copyCluster(workload) && !templatesOf(running).some(isGated)) return;
  const leaveAtMs = services.now() + Math.min(MAX_STAY_MS, services.remainingMs() - TIME_TO_LEAVE_MS);
  const gang = { services, client, running, hasTime: () => services.now() < leaveAtMs };
  try {
    for (let busyAtMs = services.now(); gang.hasTime(); await sleep(PAUSE_MS)) {
      const state = await ungateOnce(gang, workload);
      if (state === "busy") busyAtMs = services.now();
      else if (state === "done" || services.now() > busyAtMs + QUIET_MS) return;
    }
    await services.publish([dispatchDue(workload)]);
  } catch (error) {
    if (!isRefusal(error, 400, 403, 422)) throw error;
    const message = `A pod could not be given its node: ${error.explanation}`;
    await recordEvent(services.manager, workloads, workload, { reason: "PodNotPlaced", message, warning: true });
  }
}
