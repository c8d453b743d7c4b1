import { randomBytes } from "node:crypto";
import { dump } from "js-yaml";
import type { KubeClient } from "../../../clients/kube/client.ts";
import { ignoring } from "../../../clients/kube/errors.ts";
import { pathOf } from "../../../clients/kube/paths.ts";
import { saveStatus } from "../../../clients/kube/save.ts";
import { AUTOSCALER_STATUS, nodeClaims, nodePools } from "../../../model/api/autoscalers.ts";
import { NODE_LABEL } from "../../../model/api/capacity.ts";
import { holds } from "../../../model/api/conditions.ts";
import { configMaps, kubeEvents, type Node, nodes, type Pod, pods } from "../../../model/api/core.ts";
import { type ObjectMeta, toTimestamp } from "../../../model/api/meta.ts";
import { formatAmounts } from "../../../model/api/quantity.ts";
import { HOSTNAME } from "../../../model/topology/request.ts";
import { launchedPrefix, readyStatus } from "../clusters/nodes.ts";
import { LEAVING, type Machine, offersOf } from "./plan.ts";
import { SCRIPT, type Source, usedBy } from "./sources.ts";

// What Karpenter and Cluster Autoscaler write, under the names of their published schemas.

/** On a node: its source, and for a NodePool's its claim. */
export const SOURCE_LABEL = "berth.dev/sandbox-source";
const CLAIM_LABEL = "berth.dev/sandbox-claim";
const NOT_READY = { key: "node.kubernetes.io/not-ready", effect: "NoSchedule" };

const suffix = () => randomBytes(4).toString("hex").slice(0, 5);
export const claimNameFor = ({ name }: Source): string => `${name}-${suffix()}`;
export const claimOf = (node: Node): string | undefined => node.metadata.labels?.[CLAIM_LABEL];

export const conditionsFor = (types: Readonly<Record<string, boolean>>, message = "") =>
  Object.entries(types).map(([type, isSo]) => {
    const [status, reason] = isSo ? ["True", type] : ["Unknown", "AwaitingReconciliation"];
    return { type, status, reason, message, lastTransitionTime: toTimestamp(Date.now()) };
  });

const asQuantities = (amounts: Readonly<Record<string, number>>) =>
  formatAmounts(Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [name, BigInt(amount)])));

export type Speaker = "karpenter" | "cluster-autoscaler";
export const speakerFor = ({ nodePool }: Source): Speaker => (nodePool ? "karpenter" : "cluster-autoscaler");

export async function say(
  client: KubeClient,
  component: Speaker,
  about: Partial<ObjectMeta> & { kind: string },
  reason: string,
  message: string,
) {
  const { kind, name, namespace, uid } = about;
  const now = toTimestamp(Date.now());
  await client.create(kubeEvents, {
    metadata: { namespace: namespace ?? "default", generateName: `${name}.` },
    involvedObject: { kind, name, namespace, uid },
    type: /Nominated|Trigger/.test(reason) ? "Normal" : "Warning",
    ...{ reason, message, source: { component }, count: 1, firstTimestamp: now, lastTimestamp: now },
  });
}

/** Its Node exists at once, as that of a machine which has not reported yet. Gives the name of its claim. */
export async function launch(client: KubeClient, { source, offer }: Machine): Promise<string> {
  const claim = claimNameFor(source);
  const name = launchedPrefix(client.connection.name) + claim;
  const template = source.nodePool?.spec.template.spec;
  if (template) {
    const { requirements, nodeClassRef } = template;
    const made = await client.create(nodeClaims, {
      metadata: { name: claim, labels: offer.labels },
      spec: { requirements, nodeClassRef },
    });
    await client.patchStatus(nodeClaims, made.metadata, {
      nodeName: name,
      capacity: asQuantities(offer.size.capacity),
      allocatable: asQuantities(offer.size.allocatable),
      conditions: conditionsFor({ Launched: true, Registered: false, Initialized: false }),
    });
  }
  const labels = {
    ...offer.labels,
    [HOSTNAME]: name,
    [SOURCE_LABEL]: source.name,
    ...(template && { [CLAIM_LABEL]: claim }),
  };
  const taints = [...source.taints, ...(template?.startupTaints ?? []), NOT_READY];
  await client.create(nodes, { metadata: { name, labels }, spec: { taints } });
  return claim;
}

export async function join(
  client: KubeClient,
  { source, offer: { size } }: Machine,
  node: Node,
  kubeletPort: number,
): Promise<void> {
  const { name } = node.metadata;
  const claim = claimOf(node);
  await client.patch(nodes, { name }, { spec: { taints: source.taints } });
  const conditions = conditionsFor({ Launched: true, Registered: true, Initialized: true, Ready: true });
  if (claim) await ignoring([404], client.patchStatus(nodeClaims, { name: claim }, { conditions }));
  await client.patchStatus(
    nodes,
    { name },
    { ...readyStatus(asQuantities(size.allocatable), kubeletPort), capacity: asQuantities(size.capacity) },
  );
}

/** The notice comes first, since only that tells a spot loss from a consolidation. */
export async function interrupt(client: KubeClient, node: Node): Promise<void> {
  await say(
    client,
    "karpenter",
    { ...node.metadata, kind: "Node" },
    "SpotInterrupted",
    "Spot interruption warning was triggered",
  );
  await client.patch(nodes, { name: node.metadata.name }, { spec: { taints: [...(node.spec.taints ?? []), LEAVING] } });
}

export async function evict(client: KubeClient, { metadata: { namespace, name } }: Pod): Promise<void> {
  const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name } };
  await ignoring([404, 409, 429], client.json("POST", `${pathOf(pods, { namespace, name })}/eviction`, { body }));
}

export async function remove(client: KubeClient, node: Node): Promise<void> {
  const claim = claimOf(node);
  await client.delete(nodes, { name: node.metadata.name });
  if (claim) await client.delete(nodeClaims, { name: claim });
}

export async function writePoolStatus(client: KubeClient, source: Source, machines: readonly Machine[]): Promise<void> {
  const { nodePool } = source;
  if (!nodePool) return;
  const running = offersOf(machines, source);
  const names = [...source.offers.flatMap(({ size }) => Object.keys(size.capacity)), "nodes"];
  const resources = asQuantities(Object.fromEntries(names.map((name) => [name, usedBy(running, name)])));
  const conditions =
    nodePool.status?.conditions ?? conditionsFor({ ValidationSucceeded: true, NodeClassReady: true, Ready: true });
  await ignoring([404, 409], saveStatus(client, nodePools, nodePool, { resources, nodes: running.length, conditions }));
}

export function groupStatus(source: Source, machines: readonly Machine[], isBackingOff: boolean) {
  const own = machines.filter((each) => each.source === source);
  const ready = own.filter(({ node }) => node && holds(node, "Ready")).length;
  const backoffInfo = { errorCode: "placeholder-cannot-be-fulfilled", errorMessage: source.script[SCRIPT.error] };
  return {
    name: `eks-${source.name}-00000000-0000-0000-0000-000000000000`,
    health: {
      status: "Healthy",
      nodeCounts: { registered: { total: own.length, ready, notStarted: own.length - ready }, unregistered: 0 },
      ...{ cloudProviderTarget: own.length, minSize: 0, maxSize: Number(source.limits.nodes) },
    },
    scaleUp: isBackingOff
      ? { status: "Backoff", backoffInfo }
      : { status: ready < own.length ? "InProgress" : "NoActivity" },
  };
}

export async function writeAutoscalerStatus(client: KubeClient, nodeGroups: readonly object[]): Promise<void> {
  if (!nodeGroups.length) return client.delete(configMaps, AUTOSCALER_STATUS);
  const time = new Date().toISOString().replace("T", " ").replace("Z", " +0000 UTC");
  await client.apply(configMaps, {
    metadata: AUTOSCALER_STATUS,
    data: { status: dump({ time, autoscalerStatus: "Running", nodeGroups }) },
  });
}

export const offerOfNode = ({ offers }: Source, { metadata: { labels = {} } }: Node) =>
  offers.find((each) =>
    [NODE_LABEL.instanceType, NODE_LABEL.capacityType].every((key) => each.labels[key] === labels[key]),
  );
