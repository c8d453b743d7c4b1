import { nodes } from "../../../model/api/core.ts";
import { toTimestamp } from "../../../model/api/meta.ts";
import { LOOPBACK } from "../loopback.ts";
import type { Cluster } from "./cluster.ts";

const ZONES = ["a", "b"];
const REGIONS = ["east", "west", "north", "south"];

// A zone is one block, in which each pool fills one rack.
const GENERAL = { pool: "general", rackSize: 1, labels: {}, taints: [], resources: { cpu: "8", memory: "32Gi" } };
const GPU = {
  pool: "gpu",
  rackSize: 2,
  labels: { "nvidia.com/gpu.product": "A100" },
  taints: [{ key: "nvidia.com/gpu", value: "present", effect: "NoSchedule" }],
  resources: { cpu: "16", memory: "128Gi", "nvidia.com/gpu": "4" },
};

/** How the names of the nodes that the stand-in autoscaler launches begin. */
export const launchedPrefix = (cluster: string): string => `${cluster}-auto-`;

export const readyStatus = (capacity: Readonly<Record<string, string>>, kubeletPort: number) => ({
  capacity,
  allocatable: capacity,
  conditions: [{ type: "Ready", status: "True", reason: "Simulated", lastTransitionTime: toTimestamp(Date.now()) }],
  addresses: [{ type: "InternalIP", address: LOOPBACK }],
  daemonEndpoints: { kubeletEndpoint: { Port: kubeletPort } },
  nodeInfo: { kubeletVersion: "simulated" },
});

export interface Site {
  /** From 0. It decides the region. */
  readonly index: number;
  readonly gpus: boolean;
}

/** Registers a rack of Ready nodes for each pool and zone, whose kubelets listen on `kubeletPort`. Gives their names. */
export function registerNodes({ name: cluster, client }: Cluster, site: Site, kubeletPort: number): Promise<string[]> {
  const region = REGIONS[site.index % REGIONS.length];
  const register = async (
    { pool, labels, taints, resources }: typeof GENERAL | typeof GPU,
    zone: string,
    at: number,
  ) => {
    const name = `${cluster}-${pool}-${zone}${at ? at + 1 : ""}`;
    const topology = {
      "topology.kubernetes.io/region": region,
      "topology.kubernetes.io/zone": `${region}-${zone}`,
      "example.com/block": `block-${zone}`,
      "example.com/rack": `rack-${pool}-${zone}`,
    };
    const system = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" };
    const all = { ...labels, ...topology, ...system, "node.kubernetes.io/instance-type": pool };
    await client.apply(nodes, { metadata: { name, labels: all }, spec: { taints } });
    const capacity = { ...resources, "ephemeral-storage": "100Gi", pods: "110" };
    await client.patchStatus(nodes, { name }, readyStatus(capacity, kubeletPort));
    return name;
  };
  const pools = site.gpus ? [GENERAL, GPU] : [GENERAL];
  return Promise.all(
    pools.flatMap((pool) =>
      ZONES.flatMap((zone) => Array.from({ length: pool.rackSize }, (_, at) => register(pool, zone, at))),
    ),
  );
}
