import { nodes } from "../../lib/model/api/core.ts";
import { toTimestamp } from "../../lib/model/api/meta.ts";

/** A Node that reports its size and runs nothing. It is deleted with the scene. */
export async function addNode(s, worker, name, allocatable) {
  const ready = { type: "Ready", status: "True", lastTransitionTime: toTimestamp(Date.now()) };
  const offered = { cpu: "64", pods: "110", ...allocatable };
  await s.create(
    nodes,
    { metadata: { name }, status: { capacity: offered, allocatable: offered, conditions: [ready] } },
    worker,
  );
  await worker.client.patch(nodes, { name }, { spec: { taints: null } });
}
