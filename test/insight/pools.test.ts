import { load, loadAll } from "js-yaml";
import { describe, expect, test } from "vitest";
import { definitionsFrom } from "../../lib/model/api/definitions.ts";
import { toTimestamp } from "../../lib/model/api/meta.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { toNodeSlices } from "../../lib/scheduling/nodes/slices.ts";
import { clusterColumns } from "../../lib/tools/cli/output/fleet-tables.ts";
import { poolColumns } from "../../lib/tools/cli/output/pool-tables.ts";
import { table } from "../../lib/tools/cli/output/text.ts";
import { exposition, gaugesOf } from "../../lib/tools/insight/metrics.ts";
import { assumeChecks, assumeWorkers } from "../../lib/tools/insight/plan/assumptions.ts";
import { Simulation } from "../../lib/tools/insight/plan/simulation.ts";
import { ManifestStore } from "../../lib/tools/insight/plan/store.ts";
import { fleetReport } from "../../lib/tools/insight/report.ts";
import { explainJob } from "../../lib/tools/insight/why.ts";
import { SIZES } from "../../lib/tools/sandbox/autoscaler/ec2.ts";
import { aCatalog, aWorkload } from "../dashboard/in-memory.ts";
import { example, planOf } from "./planning.ts";

const GPU = "nvidia.com/gpu";
const NOW_MS = Date.parse("2030-01-01T12:00:00Z");
const QUEUES = [example("queues.yaml"), example("autoscaling/queue.yaml")];

const aShortage = (capacityType, more = {}) => ({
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
function managerWith({ shortages = [], ...more } = {}) {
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

function aGpuJob(name, gpus = 1) {
  const { metadata } = aWorkload(name);
  const owner = { apiVersion: "batch/v1", kind: "Job", name, uid: name, controller: true };
  const template = { spec: { containers: [{ name: "main", resources: { requests: { [GPU]: String(gpus) } } }] } };
  return workloads.schema.parse({
    metadata: { ...metadata, ownerReferences: [owner] },
    spec: { queueName: "elastic", podSets: [{ name: "main", count: 1, template }] },
  });
}

/** Admitted and sent to their worker, where no pod is ready yet. */
function started(...names) {
  const simulation = new Simulation(managerWith(), NOW_MS - 60_000);
  for (const name of names) simulation.add(aGpuJob(name));
  simulation.settle();
  return [...simulation.workloads.values()].map(({ status, ...rest }) => ({
    ...rest,
    status: { ...status, conditions: status.conditions.filter(({ type }) => type !== "PodsReady") },
  }));
}

describe("why", () => {
  test("says what a cluster would launch", () => {
    const { clusters } = explainJob(managerWith(), [], aGpuJob("new"), NOW_MS);
    expect(clusters[0]).toMatchObject({ result: "candidate", reason: "pool a10g would launch 1 spot g5.xlarge" });
  });

  test.each([
    {
      title: "every flavor is short",
      pool: { shortages: [aShortage("spot"), aShortage("on-demand", { cause: "AccountQuota" })] },
      advice: [
        /^On worker-1, spot nodes of pool a10g are out of stock since 2030-01-01T11:58:30Z. One job tries them again at 2030-01-01T12:01:30Z.$/,
        /on-demand nodes .* ask AWS for a higher quota/,
        /adds a flavor or a worker to ClusterQueue elastic/,
      ],
    },
    {
      title: "the pool is not ready",
      pool: { state: "NotReady", problem: "No subnet." },
      advice: [/^A pool that it needs on worker-1 is not ready/, /^It may start sooner/],
    },
    {
      title: "no pool could serve it",
      job: aGpuJob("large", 2),
      advice: [/^No pool of worker-1 could launch its nodes/],
    },
    {
      title: "the pool's limits are given out",
      others: ["a", "b"],
      advice: [/^Wait for room on the nodes of worker-1\.$/, /^Pool a10g of worker-1 is at its limits/],
    },
  ])("advises a job that waits because $title", ({ pool, job = aGpuJob("new"), others = [], advice }) => {
    const explained = explainJob(managerWith(pool), started(...others), job, NOW_MS);
    expect(explained.advice).toEqual(advice.map((each) => expect.stringMatching(each)));
  });

  test.each([
    [{}, "Wait for the autoscaler of worker-1 to launch 1 spot g5.xlarge in pool a10g."],
    [
      { launching: [{ instanceType: "g5.xlarge", capacityType: "spot", count: 1 }] },
      "Wait for the nodes that are being launched on worker-1.",
    ],
  ])("tells a started job of its node (%#)", (pool, advice) => {
    const [job] = started("a");
    expect(explainJob(managerWith(pool), [], job, NOW_MS)).toMatchObject({ advice: [advice], awaitsNodes: true });
  });
});

test("tables and gauges show headroom after admitted jobs only, and shortages with their age", () => {
  const catalog = managerWith({ shortages: [aShortage("on-demand")] });
  const all = [...started("a"), aGpuJob("due")];
  const { clusters } = fleetReport(catalog, all, NOW_MS);
  const cells = (columns, rows) => table(columns, rows).split("\n")[1].split(/ {3,}/);
  expect(cells(clusterColumns({ nowMs: NOW_MS }, true), clusters).slice(-2)).toEqual([
    `a10g (${GPU} 1/2)`,
    "a10g on-demand StockOut for 1m30s",
  ]);
  expect(cells(poolColumns({ nowMs: NOW_MS, wide: true }), clusters[0].pools)).toEqual([
    ...["worker-1", "a10g", "Ready", "spot,on-demand", `${GPU} 1/2`, "-", "1 spot g5.xlarge"],
    ...["on-demand StockOut for 1m30s", "Karpenter", "-"],
    "on-demand is avoided until 2030-01-01T12:01:30Z: None \\u001b[31mleft",
  ]);
  expect(exposition(gaugesOf(catalog, all, NOW_MS)).match(/^berth_pool.*/gm)).toEqual([
    `berth_pool_headroom{cluster="worker-1",pool="a10g",resource="${GPU}"} 1`,
    'berth_pool_shortages{cluster="worker-1",pool="a10g",capacity_type="spot"} 0',
    'berth_pool_shortages{cluster="worker-1",pool="a10g",capacity_type="on-demand"} 1',
  ]);
});

describe("plan", () => {
  const POOLS = example("autoscaling/pools.yaml");
  const onWorker = (text) => ({ name: "nodes", cluster: "worker-1", text });
  const aWorker = (status = {}) =>
    JSON.stringify({ apiVersion: "berth.dev/v1alpha1", kind: "WorkerCluster", metadata: { name: "worker-1" }, status });
  const job = load(example("autoscaling/job.yaml"));
  const jobs = (count) =>
    JSON.stringify(
      Array.from({ length: count }, (_, at) => ({ ...job, metadata: { ...job.metadata, name: `j${at}` } })),
    );
  const startsIn = (plan) => plan.jobs.filter(({ outcome }) => outcome === "Starts").length;

  test("launches up to a NodePool's limits, and says that it knows no sizes", async () => {
    const plan = await planOf(...QUEUES, aWorker(), jobs(9), onWorker(POOLS));
    expect(plan.mistakes).toEqual([]);
    expect(startsIn(plan)).toBe(8);
    expect(plan.clusters[0].pools).toMatchObject([
      { limits: [{ headroom: { value: 0 } }], toLaunch: [{ capacityType: "spot", instanceType: undefined, count: 8 }] },
    ]);
    expect(plan.notes).toContainEqual(expect.stringContaining("does not ask EC2"));
  });

  test("takes sizes and use from the Nodes, and shortages from the manager", async () => {
    const labels = {
      "karpenter.sh/nodepool": "a10g",
      "karpenter.sh/capacity-type": "on-demand",
      "node.kubernetes.io/instance-type": "g5.12xlarge",
      "karpenter.k8s.aws/instance-gpu-name": "a10g",
    };
    const status = { allocatable: { cpu: "48", [GPU]: "4", pods: "110" } };
    const node = JSON.stringify({ apiVersion: "v1", kind: "Node", metadata: { name: "one", labels }, status });
    const worker = aWorker({ shortages: [aShortage("spot", { until: "2999-01-01T00:00:00Z" })] });
    const plan = await planOf(...QUEUES, worker, jobs(9), onWorker(`${POOLS}---\n${node}`));
    expect(startsIn(plan)).toBe(8);
    expect(plan.clusters[0].pools).toMatchObject([
      {
        limits: [{ headroom: { value: 0 } }],
        toLaunch: [{ capacityType: "on-demand", instanceType: "g5.12xlarge", count: 1 }],
        shortages: [{ capacityType: "spot" }],
      },
    ]);
  });

  test("names a misspelt limit, and says where NodePools belong", async () => {
    const { mistakes } = await planOf(...QUEUES, onWorker(POOLS.replace("limits:", "limit:")));
    expect(mistakes).toEqual([expect.stringContaining("spec.limit: There is no such field. Did you mean limits?")]);
    expect((await planOf(...QUEUES, POOLS)).notes).toContain("Give a worker's NodePools with --nodes WORKER=FILE.");
  });
});
