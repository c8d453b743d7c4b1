import { nodes, type Pod, pods } from "../../model/api/core.ts";
import { MARK } from "../../model/api/names.ts";
import { stampOn } from "../../model/copies/copy.ts";
import { mayBeInterrupted } from "../../model/copies/interruptible.ts";
import { interruptionOf, nodeAssignedIn, podCreatedIn, signs } from "../../model/copies/interruptions.ts";
import {
  encodePodNodes,
  failedAtMs,
  isRequeuedOnLoss,
  notedPodsOf,
  type PodNodes,
  podKeyOf,
  sortPods,
} from "../../model/copies/lost-pods.ts";
import type { Job } from "../../model/jobs/job.ts";
import { resourceOf } from "../../model/jobs/kinds.ts";
import type { Eviction } from "../../model/workload/transitions.ts";
import { all, inParallel } from "../async.ts";
import type { KubeClient } from "../kube/client.ts";
import { ignoring } from "../kube/errors.ts";
import type { Worker } from "./connect.ts";

const READS_AT_ONCE = 8;
const CLOCK_SKEW_MS = 60_000;
/** Events about objects that have no namespace are stored here. */
const NODE_EVENTS = { namespace: "default", fieldSelector: "involvedObject.kind=Node" };

/** A pod may have been given its node, and lost it, between two looks. */
async function nodesOf(client: KubeClient, namespace: string | undefined, lost: PodNodes): Promise<string[]> {
  const selection = { namespace, fieldSelector: "reason=Scheduled" };
  const bindings = [...lost.values()].includes("") ? await ignoring([403], client.list(signs, selection)) : undefined;
  const assigned = bindings?.items.filter((each) => lost.has(podKeyOf(each.involvedObject.uid))).map(nodeAssignedIn);
  return [...new Set([...lost.values(), ...(assigned ?? [])].flatMap((name) => name || []))].sort();
}

/** While events are lost or late, a pod may come and go between two looks. Then only Events say that there was one. */
async function unseenPods(client: KubeClient, copy: Job, present: readonly Pod[]): Promise<PodNodes> {
  if (present.some(({ status }) => status?.phase === "Failed")) return new Map();
  const { namespace, uid } = copy.object.metadata;
  const list = async (fieldSelector: string) =>
    (await ignoring([403], client.list(signs, { namespace, fieldSelector })))?.items ?? [];
  const names = new Set((await list(`involvedObject.uid=${uid},reason=SuccessfulCreate`)).map(podCreatedIn));
  for (const { metadata } of present) names.delete(metadata.name);
  const bindings = names.size ? await list("reason=Scheduled") : [];
  const own = bindings.filter(({ involvedObject }) => names.has(involvedObject.name));
  return new Map(own.map((each) => [podKeyOf(each.involvedObject.uid), nodeAssignedIn(each) ?? ""]));
}

async function whyLost({ client, name, record }: Worker, copy: Job, lost: PodNodes, nowMs: number) {
  const { namespace, creationTimestamp } = copy.object.metadata;
  const [names, events] = await all([
    nodesOf(client, namespace, lost),
    ignoring([403], client.list(signs, NODE_EVENTS)),
  ]);
  const known = {
    events: events?.items ?? [],
    pools: record?.status?.pools ?? [],
    startedMs: Date.parse(creationTimestamp ?? ""),
    untilMs: failedAtMs(copy) ?? nowMs + CLOCK_SKEW_MS,
  };
  let found: Eviction | undefined;
  await inParallel(names, READS_AT_ONCE, async (each) => {
    const node = found ? undefined : await ignoring([403], client.get(nodes, { name: each }));
    found ??= interruptionOf(name, each, { ...known, node });
  });
  return found;
}

/**
 * The eviction that is due if a started copy has lost a pod to an interruption. Otherwise it notes where the pods are.
 * On a worker without such nodes only a copy that has failed costs a request.
 */
export async function findInterruption(worker: Worker, copy: Job, nowMs: number): Promise<Eviction | undefined> {
  const hasFailed = failedAtMs(copy) !== undefined;
  if (!(hasFailed || mayBeInterrupted(copy, worker.record?.status)) || !isRequeuedOnLoss(copy)) return undefined;
  const { metadata } = copy.object;
  const labelSelector = `${MARK.workloadUid}=${stampOn(copy.object).workloadUid}`;
  const found = await ignoring([403], worker.client.list(pods, { namespace: metadata.namespace, labelSelector }));
  if (!found) return undefined;
  const { lost: seen, toNote } = sortPods(copy, found.items);
  const lost = hasFailed && !seen.size ? await unseenPods(worker.client, copy, found.items) : seen;
  const eviction = lost.size ? await whyLost(worker, copy, lost, nowMs) : undefined;
  const note = encodePodNodes(toNote);
  if (eviction || hasFailed || note === encodePodNodes(notedPodsOf(copy))) return eviction;
  // On condition of the version, so that an older note never replaces a newer one. A newer status brings another look.
  const patch = { metadata: { annotations: { [MARK.podNodes]: note } } };
  await ignoring([400, 403, 404, 409, 422], worker.client.patch(resourceOf(copy.kind), metadata, patch));
  return undefined;
}
