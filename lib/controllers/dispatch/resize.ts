import { inParallel, pollUntil } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { save } from "../../clients/kube/save.ts";
import { commit } from "../../clients/manager/commit.ts";
import { POD_WAIT_MS, saveJob } from "../../clients/manager/jobs.ts";
import type { Services } from "../../clients/services.ts";
import { hasEnded, type Pod, pods } from "../../model/api/core.ts";
import { isBeingDeleted } from "../../model/api/meta.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import { hasGate, ungatedOf } from "../../model/api/pod.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { allowedIn, growthOf, shrunk, sizedFor } from "../../model/jobs/elastic.ts";
import { withValueAt } from "../../model/jobs/field-path.ts";
import type { Job } from "../../model/jobs/job.ts";
import { inUngatingOrder } from "../../model/pods/member.ts";
import { copyCluster, isIn, reservationIdOf } from "../../model/workload/phase.ts";
import { withStatus } from "../../model/workload/stored-state.ts";

// A copy is kept at the size that has quota. In place the user sets the size, and pods beyond the quota stay gated.

const PATCHES_AT_ONCE = 16;

/** By pod set, those that have not ended. */
async function readLivePods(client: KubeClient, { metadata: { namespace, uid } }: Workload) {
  const { items } = await client.list(pods, { namespace, labelSelector: `${MARK.workloadUid}=${uid}` });
  const live = items.filter((pod) => !hasEnded(pod));
  return Map.groupBy(live, ({ metadata }) => metadata.labels?.[KUEUE.podSet] ?? "");
}

/** The pods are read before the Workload, so none of them came after the quota that lets it out was given back. */
async function ungate({ manager }: Services, client: KubeClient, seen: Workload): Promise<void> {
  const isGated = (pod: Pod) => hasGate(pod, KUEUE.elasticJob);
  const byPodSet = await readLivePods(client, seen);
  if (![...byPodSet.values()].flat().some(isGated)) return;
  const workload = await manager.get(workloads, seen.metadata);
  if (!workload || !isIn(workload, "Starting", "Running") || reservationIdOf(workload) !== reservationIdOf(seen))
    return;
  const due = [...byPodSet].flatMap(([name, own]) => {
    const places = allowedIn(workload, name) - own.filter((pod) => !isGated(pod)).length;
    return inUngatingOrder(own.filter((pod) => isGated(pod) && !isBeingDeleted(pod))).slice(0, Math.max(0, places));
  });
  await inParallel(due, PATCHES_AT_ONCE, (pod) => save(client, pods, pod, ungatedOf(pod, KUEUE.elasticJob)));
}

/** Gives an elastic job the pods that it has quota for, and takes back the quota of those that have gone. */
export async function resize(services: Services, client: KubeClient, workload: Workload, running: Job): Promise<void> {
  const growth = growthOf(workload);
  const shrinking = workload.spec.podSets.flatMap(({ name }, at) => ((growth[at] ?? 0) < 0 ? name : []));
  if (copyCluster(workload)) {
    const sized = sizedFor(running, workload);
    // An invocation that saw it want more may still be about to enlarge the copy, on condition of its version.
    const fence = ["metadata", "annotations", MARK.fence];
    await saveJob(
      client,
      running,
      shrinking.length ? withValueAt(sized, fence, workload.metadata.resourceVersion) : sized,
    );
  } else await ungate(services, client, workload);

  const { admission } = workload.status ?? {};
  if (!admission || !shrinking.length) return;
  let shrunken: string[] = [];
  await pollUntil(POD_WAIT_MS, async () => {
    const live = await readLivePods(client, workload);
    shrunken = shrinking.filter((name) => (live.get(name)?.length ?? 0) <= allowedIn(workload, name));
    return shrunken.length === shrinking.length;
  });
  await commit(services, workload, withStatus(workload, { admission: shrunk(workload, admission, shrunken) }));
}
