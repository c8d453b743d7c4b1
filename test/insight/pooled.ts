import { loadAll } from "js-yaml";
import { definitionsFrom } from "../../lib/model/api/definitions.ts";
import { toTimestamp } from "../../lib/model/api/meta.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { toNodeSlices } from "../../lib/scheduling/nodes/slices.ts";
import { assumeChecks, assumeWorkers } from "../../lib/tools/insight/plan/assumptions.ts";
import { Simulation } from "../../lib/tools/insight/plan/simulation.ts";
import { ManifestStore } from "../../lib/tools/insight/plan/store.ts";
import { SIZES } from "../../lib/tools/sandbox/autoscaler/ec2.ts";
import { aCatalog, aWorkload } from "../dashboard/in-memory.ts";
import { example } from "./planning.ts";

export const GPU = "nvidia.com/gpu";
export const NOW_MS = Date.parse("2030-01-01T12:00:00Z");
export const QUEUES = [example("queues.yaml"), example("autoscaling/queue.yaml")];

export const aShortage = (capacityType, more = {}) => ({
  pool: "a10g",
  capacityType,
  cause: "StockOut",
  message: "None \u001b[31mleft",
  since: toTimestamp(NOW_MS - 90_000),
  until: "2030-01-01T12:01:30Z",
  failures: 1,
  ...more,
});

/** A manager whose only worker has no node, and a pool of two one-GPU nodes. */
export function managerWith({ shortages = [], ...more } = {}) {
  const pool = {
    ...{ name: "a10g", autoscaler: "Karpenter", state: "Ready", capacityTypes: ["spot", "on-demand"] },
    ...{ limits: { [GPU]: "2" }, headroom: { [GPU]: "2" }, ...more },
  };
  const sizes = { known: SIZES.filter(({ name }) => name === "g5.xlarge"), isComplete: true };
  const objects = [
    ...QUEUES.flatMap((text) => loadAll(text)),
    { kind: "Namespace", metadata: { name: "default" } },
    { kind: "WorkerCluster", metadata: { name: "worker-1" }, status: { nodeShapes: [], pools: [pool], shortages } },
    ...toNodeSlices("worker-1", [], sizes).map((slice) => ({ kind: "NodeSlice", ...slice })),
  ];
  const store = new ManifestStore();
  definitionsFrom((resource) =>
    objects
      .filter(({ kind }) => kind === resource.kind)
      .map((each) => store.put(resource, resource.schema.parse(each))),
  );
  assumeWorkers(store, [], NOW_MS);
  assumeChecks(store, NOW_MS);
  return aCatalog(definitionsFrom((resource) => store.all(resource)));
}

export function aGpuJob(name, gpus = 1) {
  const { metadata } = aWorkload(name);
  const owner = { apiVersion: "batch/v1", kind: "Job", name, uid: name, controller: true };
  const template = { spec: { containers: [{ name: "main", resources: { requests: { [GPU]: String(gpus) } } }] } };
  return workloads.schema.parse({
    metadata: { ...metadata, ownerReferences: [owner] },
    spec: { queueName: "elastic", podSets: [{ name: "main", count: 1, template }] },
  });
}

/** Admitted and sent to their worker, where no pod is ready yet. */
export function started(...names) {
  const simulation = new Simulation(managerWith(), NOW_MS - 60_000);
  for (const name of names) simulation.add(aGpuJob(name));
  simulation.settle();
  return [...simulation.workloads.values()].map(({ status, ...rest }) => ({
    ...rest,
    status: { ...status, conditions: status.conditions.filter(({ type }) => type !== "PodsReady") },
  }));
}
