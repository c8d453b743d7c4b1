import { nodes } from "../../../model/api/core.ts";
import { toTimestamp } from "../../../model/api/meta.ts";
import { LOOPBACK } from "../loopback.ts";
import type { Cluster } from "./cluster.ts";

const ZONES = ["a", "b"];
const REGIONS = ["east", "west", "north", "south"];

const GENERAL = { pool: "general", labels: {}, taints: [], resources: { cpu: "8", memory: "32Gi" } };
const GPU = {
  pool: "gpu",
  labels: { "nvidia.com/gpu.product": "A100" },
  taints: [{ key: "nvidia.com/gpu", value: "present", effect: "NoSchedule" }],
  resources: { cpu: "16", memory: "128Gi", "nvidia.com/gpu": "4" },
};

export interface Site {
  /** From 0. It decides the region. */
  readonly index: number;
  readonly gpus: boolean;
}

/** Registers a Ready node for each pool and zone, whose kubelet listens on `kubeletPort`. Gives their names. */
export function registerNodes({ name: cluster, client }: Cluster, site: Site, kubeletPort: number): Promise<string[]> {
  const region = REGIONS[site.index % REGIONS.length];
  const now = toTimestamp(Date.now());
  const register = async ({ pool, labels, taints, resources }: typeof GENERAL | typeof GPU, zone: string) => {
    const name = `${cluster}-${pool}-${zone}`;
    const topology = { "topology.kubernetes.io/region": region, "topology.kubernetes.io/zone": `${region}-${zone}` };
    const system = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" };
    const all = { ...labels, ...topology, ...system, "node.kubernetes.io/instance-type": pool };
    await client.apply(nodes, { metadata: { name, labels: all }, spec: { taints } });
    const capacity = { ...resources, "ephemeral-storage": "100Gi", pods: "110" };
    await client.patchStatus(
      nodes,
      { name },
      {
        capacity,
        allocatable: capacity,
        conditions: [{ type: "Ready", status: "True", reason: "Simulated", lastTransitionTime: now }],
        addresses: [{ type: "InternalIP", address: LOOPBACK }],
        daemonEndpoints: { kubeletEndpoint: { Port: kubeletPort } },
        nodeInfo: { kubeletVersion: "simulated" },
      },
    );
    return name;
  };
  const pools = site.gpus ? [GENERAL, GPU] : [GENERAL];
  return Promise.all(pools.flatMap((pool) => ZONES.map((zone) => register(pool, zone))));
}
