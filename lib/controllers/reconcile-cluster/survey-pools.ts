import { all, inParallel } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { log, type Services } from "../../clients/services.ts";
import type { Worker } from "../../clients/worker/connect.ts";
import { AUTOSCALER_STATUS, LAUNCH_REFUSED, type Report, reports } from "../../model/api/autoscalers.ts";
import type { Pool, Shortage } from "../../model/api/capacity.ts";
import { configMaps, type Node, type Pod } from "../../model/api/core.ts";
import type { ResourceType } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";
import { messageOf } from "../../model/api/problems.ts";
import { HOSTNAME } from "../../model/topology/request.ts";
import type { Launch } from "../../scheduling/autoscalers/launch.ts";
import { type NodeGroups, nodeGroupsOf, unknownGroups } from "../../scheduling/autoscalers/node-groups.ts";
import { isUnschedulable, type Outlook, outlooksOf } from "../../scheduling/autoscalers/outlook.ts";
import { lasting, withBackoffs, withFindings } from "../../scheduling/autoscalers/shortages.ts";
import type { StoredSizes } from "../../scheduling/nodes/slices.ts";
import { offeringsOf } from "../../scheduling/placement/pools/offerings.ts";
import { readKarpenter } from "./read-karpenter.ts";
import { readSizes } from "./read-sizes.ts";

/** What a worker's autoscalers may add, and how Berth's pods fare with them. */
export interface Growth {
  /** The worker's nodes, without those that count as launching. */
  readonly nodes: readonly Node[];
  readonly forbidden: readonly ResourceType[];
  /** The rest is absent on a worker without pools. */
  readonly pools?: Pool[];
  readonly sizes?: StoredSizes;
  readonly shortages?: Shortage[] | undefined;
  /** For Berth's unschedulable pods. */
  readonly outlooks?: ReadonlyMap<Pod, Outlook>;
}

const LISTS_AT_ONCE = 4;
const EVENTS_MS = 10_000;
const ON_PODS = "involvedObject.kind=Pod,source!=kubelet,source!=default-scheduler";

async function readNodeGroups(
  client: KubeClient,
  nodes: readonly Node[],
  before: readonly Pool[],
  nowMs: number,
): Promise<NodeGroups> {
  try {
    const text = (await ignoring([403], client.get(configMaps, AUTOSCALER_STATUS)))?.data?.status;
    return text === undefined ? { pools: [], launches: [], backoffs: [] } : nodeGroupsOf(text, nodes, before, nowMs);
  } catch (error) {
    return unknownGroups(before, messageOf(error));
  }
}

/** Those that cannot be read only delay a verdict. Events of objects without a namespace are kept in `default`. */
async function readEvents({ name, client }: Worker, stuck: readonly Pod[]): Promise<Report[]> {
  const namespaces = [...new Set(stuck.map(({ metadata }) => metadata.namespace))];
  const lists = [
    { namespace: "default", fieldSelector: `reason=${LAUNCH_REFUSED}` },
    ...namespaces.map((namespace) => ({ namespace, fieldSelector: ON_PODS })),
  ];
  const events: Report[][] = [];
  await inParallel(lists, LISTS_AT_ONCE, async (list) =>
    events.push((await client.list(reports, { ...list, withinMs: EVENTS_MS })).items),
  ).catch((error: unknown) =>
    log.warn("An autoscaler's Events were not read", { cluster: name, reason: messageOf(error) }),
  );
  return events.flat();
}

/** Reads after the nodes were, so that each of them has left its pool's headroom. */
export async function surveyPools(
  services: Services,
  worker: Worker,
  managerUid: string,
  seen: { readonly nodes: readonly Node[]; readonly pods: readonly Pod[] },
): Promise<Growth> {
  const { client, record } = worker;
  const nowMs = services.now();
  const before = (autoscaler: Pool["autoscaler"]) =>
    record?.status?.pools?.filter((each) => each.autoscaler === autoscaler) ?? [];
  const [karpenter, groups] = await all([
    readKarpenter(client, seen.nodes, before("Karpenter"), nowMs),
    readNodeGroups(client, seen.nodes, before("ClusterAutoscaler"), nowMs),
  ]);
  const { nodes, forbidden, isOnEc2 } = karpenter;
  const pools = [...karpenter.pools, ...groups.pools];
  if (!pools.length) return { nodes, forbidden };

  // A pinned pod waits for the node that it was assigned, which no autoscaler can give it.
  const stuck = seen.pods.filter(
    (pod) =>
      pod.metadata.labels?.[MARK.manager] === managerUid && isUnschedulable(pod) && !pod.spec.nodeSelector?.[HOSTNAME],
  );
  const [sizes, events] = await all([
    readSizes(services, worker, { pools, nodes, isOnEc2 }),
    stuck.length ? readEvents(worker, stuck) : [],
  ]);
  const withRoom = (launch: Launch): Launch => ({
    ...launch,
    room: launch.room ?? sizes.known.find(({ name }) => name === launch.instanceType)?.allocatable,
  });
  const launches = [...karpenter.launches, ...groups.launches].map(withRoom);
  const kept = lasting(record?.status?.shortages ?? [], pools, launches, nowMs);
  const known = withBackoffs(kept, groups.backoffs, pools, nowMs);
  const offerings = stuck.length ? offeringsOf(pools, sizes) : [];
  const outlooks = outlooksOf(stuck, { offerings, launches, pods: seen.pods, events, shortages: known, nowMs });
  const findings = outlooks.values().flatMap((each) => (each.kind === "short" ? each.findings : []));
  const shortages = withFindings(known, findings, offerings, nowMs);
  return { nodes, forbidden, pools, sizes, outlooks, shortages: shortages.length ? shortages : undefined };
}
