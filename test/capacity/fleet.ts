import { setTimeout as sleep } from "node:timers/promises";
import { AUTOSCALER_STATUS, ec2NodeClasses, nodePools } from "../../lib/model/api/autoscalers.ts";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { NODE_LABEL } from "../../lib/model/api/capacity.ts";
import { configMaps, nodes } from "../../lib/model/api/core.ts";
import { resourceFlavors } from "../../lib/model/api/kueue.ts";
import { SCRIPT } from "../../lib/tools/sandbox/autoscaler/sources.ts";
import { SOURCE_LABEL } from "../../lib/tools/sandbox/autoscaler/writes.ts";
import type { Cluster } from "../../lib/tools/sandbox/clusters/cluster.ts";
import type { FleetRequest } from "../support/fleet.ts";
import { eventually, scene, startFleet, type TestFleet } from "../support/index.ts";
import { type JobRequest, quotaIn } from "../support/objects.ts";

export const GPU = "nvidia.com/gpu";

/** Two workers with schedulers, kubelets and the stand-in autoscaler, and with no GPU node. */
export async function startAutoscaledFleet(request: FleetRequest = {}) {
  const fleet = await startFleet({ nodes: true, autoscaler: true, schedules: false, ...request });
  for (const { client } of fleet.workers) {
    const withGpus = await client.listMetadata(nodes, { labelSelector: `${GPU}.product` });
    for (const node of withGpus) await client.delete(nodes, { name: node.name });
  }
  return fleet;
}

export interface PoolRequest {
  /** 8 GPUs unless given. */
  readonly limits?: Record<string, string>;
  readonly stock?: string;
  readonly annotations?: Record<string, string>;
}

/** A scene whose pools, queue and jobs are for one-GPU nodes. Its pools are named as its namespace. */
export async function gpuScene(fleet: TestFleet) {
  const s = await scene(fleet);
  const name = s.namespace;
  for (const { client } of s.workers)
    await eventually("no earlier node group is left", async () => !(await client.get(configMaps, AUTOSCALER_STATUS)));

  /** One survey of each worker, with none to follow. */
  const look = () =>
    Promise.all(
      s.workers.map((each) => s.handle("reconcile-cluster", { type: "ClusterChanged", name: each.name, looks: 9 })),
    );

  /** Its label keeps the test's pods off the nodes that earlier tests have left. */
  async function pool(worker: Cluster, { limits = { [GPU]: "8" }, stock = "", annotations }: PoolRequest = {}) {
    const spec = {
      nodeClassRef: { group: ec2NodeClasses.group, kind: ec2NodeClasses.kind, name: "default" },
      requirements: [{ key: "karpenter.k8s.aws/instance-gpu-count", operator: "In", values: ["1"] }],
      taints: [{ key: GPU, effect: "NoSchedule" }],
      startupTaints: [{ key: "example.com/starting", effect: "NoSchedule" }],
    };
    const metadata = { name, annotations: { [SCRIPT.launchSeconds]: "1", [SCRIPT.stock]: stock, ...annotations } };
    await s.create(
      nodePools,
      { metadata, spec: { limits, template: { metadata: { labels: { scene: name } }, spec } } },
      worker,
    );
  }

  /** Its flavors are `NAMESPACE-TYPE`, in this order, with 100 GPUs each. */
  async function queue(capacityTypes = ["on-demand"], request: Parameters<typeof s.queue>[0] = {}) {
    for (const type of capacityTypes) {
      const spec = {
        nodeLabels: { [NODE_LABEL.capacityType]: type, scene: name },
        tolerations: [{ key: GPU, operator: "Exists" }],
      };
      await s.create(resourceFlavors, { metadata: { name: `${name}-${type}` }, spec });
    }
    const flavors = capacityTypes.flatMap((type) => quotaIn(`${name}-${type}`, { [GPU]: "100" })[0].flavors);
    await look();
    return s.queue({ ...request, spec: { resourceGroups: [{ coveredResources: [GPU], flavors }], ...request.spec } });
  }

  return {
    ...s,
    ...{ look, pool, queue },
    /** Its pods run until the test ends. */
    submit: (job: string, request?: JobRequest) =>
      s.submit(job, { requests: { [GPU]: "1" }, podAnnotations: { "berth.dev/sandbox-seconds": "600" }, ...request }),
    restock: ({ client }: Cluster, stock: string) =>
      client.patch(nodePools, { name }, { metadata: { annotations: { [SCRIPT.stock]: stock } } }),
    nodesOf: async ({ client }: Cluster) =>
      (await client.list(nodes, { labelSelector: `${SOURCE_LABEL}=${name}` })).items,
    statusOf: async (worker: Cluster) => (await s.manager.client.get(workerClusters, { name: worker.name }))?.status,
    /** As `eventually`, with surveys in place of the minute's schedule. */
    lookUntil: <T>(what: string, probe: () => Promise<T>) =>
      eventually(what, async () => {
        const found = await probe();
        if (!found) await look().then(() => sleep(500));
        return found;
      }),
  };
}
