// A stand-in autoscaler on the workers, the jobs that need its nodes, and the faults that deny or take those.
import { setTimeout as sleep } from "node:timers/promises";
import { ec2NodeClasses, nodePools } from "../../lib/model/api/autoscalers.ts";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { NODE_LABEL } from "../../lib/model/api/capacity.ts";
import { kubeEvents, nodes } from "../../lib/model/api/core.ts";
import { clusterQueues, resourceFlavors } from "../../lib/model/api/kueue.ts";
import { toTimestamp } from "../../lib/model/api/meta.ts";
import { KUEUE, OPTION } from "../../lib/model/api/names.ts";
import { simulateAutoscaler } from "../../lib/tools/sandbox/autoscaler/autoscaler.ts";
import { SCRIPT } from "../../lib/tools/sandbox/autoscaler/sources.ts";
import { aJob, quotaIn } from "../support/objects.ts";
import { insist } from "./kubelet.ts";
import { ROOMY, register } from "./racks.ts";

const GPU = "nvidia.com/gpu";
const NODES_PER_POOL = 4;
const SPOT = { [NODE_LABEL.capacityType]: "spot" };
const LAPSE_EVERY_MS = 2000;
/** A pod that is to lose its node runs at most so much longer, in case that node was gone already. */
const LOSS_WITHIN_MS = 90_000;

/** The mean number of jobs from one to the next: of those that need a pool, and of those that get a spot node. */
export const POOL_GAPS = { "stock-out": 10, "spot-loss": 5 };

/** In turn. */
const STOCK_OUTS = [
  { stock: "spot=0", isEverywhere: true },
  { stock: "spot=0,on-demand=0", isEverywhere: false },
  { stock: "spot=0,on-demand=0", isEverywhere: true },
];

export const needsPool = ({ spec }): boolean => GPU in spec.containers[0].resources.requests;

/** Berth avoids a shortage for minutes. Here each lapses sooner, so that jobs try it again within a run's patience. */
async function hastenLapses({ client }, afterMs, signal) {
  const lapse = (each) => toTimestamp(Date.parse(each.lastFound ?? each.since) + afterMs);
  async function hasten() {
    for (const { metadata, status } of (await client.list(workerClusters)).items) {
      if (!status?.shortages?.some((each) => each.until > lapse(each))) continue;
      const shortages = status.shortages.map((each) => ({ ...each, until: lapse(each) }));
      await client.patchStatus(workerClusters, metadata, { shortages });
    }
  }
  for (; !signal.aborted; await sleep(LAPSE_EVERY_MS, undefined, { ref: false })) await hasten().catch(() => undefined);
}

/**
 * Gives `workers` a pool of one-GPU nodes until `cleanup`, and the queues a spot flavor and then an on-demand one. They
 * have more quota than the pools have nodes, so that it is headroom which runs out.
 */
export async function addPools(cleanup, fleet, workers, { namespace: name, queues, longestStallMs, signal }) {
  const { client } = fleet.manager;
  const flavors = [];
  for (const type of ["spot", "on-demand"]) {
    const nodeLabels = { [NODE_LABEL.nodePool]: name, [NODE_LABEL.capacityType]: type };
    const spec = { nodeLabels, tolerations: [{ key: GPU, operator: "Exists" }] };
    await insist(signal, () => client.create(resourceFlavors, { metadata: { name: `${name}-${type}` }, spec }));
    flavors.push(...quotaIn(`${name}-${type}`, { [GPU]: String(workers.length * NODES_PER_POOL) })[0].flavors);
  }
  for (const queue of queues) {
    await insist(signal, async () => {
      const { resourceGroups } = (await client.get(clusterQueues, { name: queue })).spec;
      const others = resourceGroups.filter(({ coveredResources }) => !coveredResources.includes(GPU));
      const spec = { resourceGroups: [...others, { coveredResources: [GPU], flavors }] };
      await client.patch(clusterQueues, { name: queue }, { spec });
    });
  }
  const template = {
    nodeClassRef: { group: ec2NodeClasses.group, kind: ec2NodeClasses.kind, name: "default" },
    requirements: [{ key: NODE_LABEL.instanceType, operator: "In", values: ["g5.xlarge"] }],
    taints: [{ key: GPU, effect: "NoSchedule" }],
  };
  const pool = {
    metadata: { name, annotations: { [SCRIPT.launchSeconds]: "1" } },
    spec: { limits: { [GPU]: NODES_PER_POOL }, disruption: { consolidateAfter: "2s" }, template: { spec: template } },
  };
  for (const worker of workers) {
    await insist(signal, () => register(worker, ROOMY));
    await insist(signal, () => simulateAutoscaler(cleanup, worker, { schedules: true }));
    await insist(signal, () => worker.client.create(nodePools, pool));
    cleanup.defer(() =>
      Promise.allSettled([worker.client.delete(nodePools, { name }), worker.client.delete(nodes, ROOMY)]),
    );
    await insist(signal, () => fleet.handle("reconcile-cluster", { type: "ClusterChanged", name: worker.name }));
  }
  void hastenLapses(fleet.manager, longestStallMs, signal);
}

/** It has to wait a stock-out out, and would fail with its pod. */
const FRAGILE = { podSpec: { nodeSelector: SPOT } };
const RETRIES = { spec: { backoffLimit: 6 } };
/** In turn. One of several pods may replace a lost one by itself, so the first to lose a node have a single pod. */
const JOBS = [FRAGILE, { pods: 2 }, FRAGILE, RETRIES, FRAGILE, {}, { ...FRAGILE, pods: 2 }, { ...FRAGILE, ...RETRIES }];

export const seededPoolJob = (dice, namespace, name, { queues, workers }, turn) =>
  aJob(namespace, name, {
    queue: queues[dice.between("pool job's queue", 0, queues.length - 1)],
    requests: { [GPU]: "1" },
    labels: dice.strikes("urgent pool job", 6) ? { [KUEUE.priorityClass]: namespace } : {},
    // A worker that reports no node is taken to suit any job.
    annotations: { [OPTION.clusters]: workers.map((each) => each.name).join() },
    ...JOBS[turn % JOBS.length],
  });

export function poolFaults({ namespace, gaps, dice, injector, longestStallMs, signal }) {
  const strikes = (fault) => gaps[fault] && dice.strikes(fault, gaps[fault]);
  const annotate = ({ client }, kind, name, key, value) =>
    insist(signal, () => client.patch(kind, { name }, { metadata: { annotations: { [key]: value } } }));
  const restock = (workers, stock) =>
    Promise.all(workers.map((each) => annotate(each, nodePools, namespace, SCRIPT.stock, stock)));
  const judged = new Set<string>();
  let [round, isResting] = [0, false];

  async function loseNode(worker, { metadata: { name, uid }, spec: { nodeName } }) {
    // As kube-scheduler would have, and the stand-in does not.
    const scheduled = {
      metadata: { namespace, name: `${name}.scheduled` },
      involvedObject: { kind: "Pod", namespace, name, uid },
      reason: "Scheduled",
      message: `Successfully assigned ${namespace}/${name} to ${nodeName}`,
    };
    await insist(signal, () => worker.client.create(kubeEvents, scheduled));
    await sleep(dice.between("spot node's life", 0, longestStallMs));
    await annotate(worker, nodes, nodeName, SCRIPT.spotSeconds, "0");
  }

  return {
    /** May begin a stock-out. After one, there is stock for at least as long. */
    async beforeJob(workers) {
      if (isResting || !strikes("stock-out")) return;
      isResting = true;
      injector.count("stock-out");
      const { stock, isEverywhere } = STOCK_OUTS[round++ % STOCK_OUTS.length];
      const victims = isEverywhere ? workers : [workers[dice.between("short worker", 0, workers.length - 1)]];
      const lastsMs = dice.between("stock-out's length", 2 * longestStallMs, 3 * longestStallMs);
      await restock(victims, stock);
      void (async () => {
        await sleep(lastsMs);
        await restock(victims, "");
        await sleep(lastsMs);
        isResting = false;
      })();
    },

    /** Each job has one chance to lose a node: its first spot one. Gives how much longer the pod is to run. */
    onBound(worker, pod): number {
      const job = pod.metadata.labels["batch.kubernetes.io/job-name"];
      if (pod.spec.nodeSelector?.[NODE_LABEL.capacityType] !== "spot" || judged.has(job)) return 0;
      judged.add(job);
      if (!strikes("spot-loss")) return 0;
      injector.count("spot-loss");
      void loseNode(worker, pod);
      return LOSS_WITHIN_MS;
    },
  };
}
