// Racks of nodes on the workers, the gangs that ask for them, and the fault that takes a node away.
import { setTimeout as sleep } from "node:timers/promises";
import { nodes } from "../../lib/model/api/core.ts";
import { clusterQueues, resourceFlavors, topologies } from "../../lib/model/api/kueue.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { TOPOLOGY_ANNOTATION } from "../../lib/model/topology/request.ts";
import { aJob, quotaIn } from "../support/objects.ts";
import { insist, ON_A_NODE } from "./kubelet.ts";
import { GPU, GPUS_PER_NODE, HOSTNAME, RACK } from "./room-observer.ts";
import { isLive, pathsIn } from "./watch.ts";

const BLOCK = "example.com/block";
const POOL = "example.com/pool";
const RACKS = ["a1", "a2", "b1"];
const NODES_PER_RACK = 3;
const RACK_GPUS = NODES_PER_RACK * GPUS_PER_NODE;

/** The mean number of gangs from one failed node to the next. */
export const NODE_GAPS = { "node-failure": 15 };

const readiness = (status) => ({ conditions: [{ type: "Ready", status }] });

export async function register({ client }, { name, labels, taints, allocatable }) {
  await client.apply(nodes, { metadata: { name, labels }, spec: { taints } });
  await client.patchStatus(nodes, { name }, { allocatable, capacity: allocatable, ...readiness("True") });
}

/** A name is that of the rack, a dot and a number, and no other worker has it. */
const rackedNodes = (worker, pool) =>
  RACKS.flatMap((rack) =>
    Array.from({ length: NODES_PER_RACK }, (_, at) => {
      const name = `${worker.name}-${rack}.${at}`;
      const labels = { [POOL]: pool, [BLOCK]: rack[0], [RACK]: rack, [HOSTNAME]: name };
      const taints = [{ key: GPU, effect: "NoSchedule" }];
      return { name, labels, taints, allocatable: { [GPU]: String(GPUS_PER_NODE), pods: "110" } };
    }),
  );

/** Once a worker has nodes, the other jobs must fit on one. */
export const ROOMY = { name: ON_A_NODE.nodeName, allocatable: { cpu: "1000", pods: "1000" } };

/**
 * Gives `workers` their nodes until `cleanup`, and the queues a topology flavor. The cohort has more quota than there
 * are GPUs, so that it is room which runs out.
 */
export async function addRacks(cleanup, fleet, workers, { namespace: name, queues, signal }) {
  const { client } = fleet.manager;
  const levels = [BLOCK, RACK, HOSTNAME].map((nodeLabel) => ({ nodeLabel }));
  await insist(signal, () => client.create(topologies, { metadata: { name }, spec: { levels } }));
  const flavor = `${name}-racks`;
  const spec = { topologyName: name, nodeLabels: { [POOL]: name }, tolerations: [{ key: GPU, operator: "Exists" }] };
  await insist(signal, () => client.create(resourceFlavors, { metadata: { name: flavor }, spec }));
  const gpus = quotaIn(flavor, { [GPU]: String((workers.length * RACKS.length * RACK_GPUS) / 2) });
  for (const queue of queues) {
    await insist(signal, async () => {
      const [cpus] = (await client.get(clusterQueues, { name: queue })).spec.resourceGroups;
      await client.patch(clusterQueues, { name: queue }, { spec: { resourceGroups: [cpus, ...gpus] } });
    });
  }
  for (const worker of workers) {
    const own = [ROOMY, ...rackedNodes(worker, name)];
    cleanup.defer(() => Promise.allSettled(own.map((node) => worker.client.delete(nodes, node))));
    await Promise.all(own.map((node) => insist(signal, () => register(worker, node))));
    await insist(signal, () => fleet.handle("reconcile-cluster", { type: "ClusterChanged", name: worker.name }));
  }
}

const { required, preferred, sliceLevel, sliceSize } = TOPOLOGY_ANNOTATION;
/** Each takes most of a rack, or more. */
const GANGS = [
  { pods: 4, gpus: 2, podAnnotations: { [required]: RACK } },
  { pods: 4, gpus: 4, podAnnotations: { [preferred]: RACK } },
  { pods: 4, gpus: 4, podAnnotations: { [required]: BLOCK, [sliceLevel]: RACK, [sliceSize]: "2" } },
  { pods: 3, gpus: 3, podAnnotations: { [required]: RACK } },
];

export function seededGang(dice, namespace, name, queues, turn) {
  const { gpus, ...request } = GANGS[turn % GANGS.length];
  return aJob(namespace, name, {
    ...request,
    queue: queues[dice.between("gang's queue", 0, queues.length) % queues.length],
    requests: { [GPU]: String(gpus) },
    labels: dice.strikes("urgent gang", 4) ? { [KUEUE.priorityClass]: namespace } : {},
    // It outlives the pods that it loses with a node.
    spec: { backoffLimit: 100, completionMode: dice.strikes("unranked", 4) ? "NonIndexed" : "Indexed" },
  });
}

/** The node stops being Ready or is deleted, and its pods fail. After a while it is back. */
export async function failNode(worker, name, { namespace, dice, longestStallMs, signal, down }) {
  const { client } = worker;
  const { pods } = pathsIn(namespace);
  const isDeleted = dice.between("how a node fails", 0, 1);
  down.add(name);
  await insist(signal, () =>
    isDeleted ? client.delete(nodes, { name }) : client.patchStatus(nodes, { name }, readiness("False")),
  );
  await insist(signal, async () => {
    const { items } = await client.json("GET", pods, { query: { fieldSelector: `spec.nodeName=${name}` } });
    const fail = { body: { status: { phase: "Failed" } }, contentType: "application/merge-patch+json" };
    for (const { metadata } of items.filter(isLive))
      await client.json("PATCH", `${pods}/${metadata.name}/status`, fail);
  });
  await sleep(dice.between("node's outage", longestStallMs, 2 * longestStallMs));
  const node = rackedNodes(worker, namespace).find((each) => each.name === name);
  await insist(signal, () => register(worker, node));
  down.delete(name);
}
