import { describe, expect, test } from "vitest";
import { MARK, OPTION } from "../../lib/model/api/names.ts";
import { OWN_CONDITION } from "../../lib/model/workload/stored-state.ts";
import { placementShape, podShape } from "../../lib/scheduling/placement/shape.ts";
import {
  aCluster,
  aCondition,
  ago,
  aJob,
  explain,
  GPU,
  having,
  holding,
  left,
  nodes,
  pickN,
  place,
  placed,
  placeMany,
  preferring,
  requiring,
  usingPolicy,
} from "./builders.ts";

const withClaim = { spec: { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] } };
const refusedBy = (secondsAgo) =>
  aCondition(OWN_CONDITION.refused, "True", { secondsAgo, message: "a: exceeded quota" });
const lacking = { [MARK.missing]: JSON.stringify({ a: ["Secret research/token", "Namespace research"] }) };
const inactive = (reason) => ({ conditions: [aCondition("Active", "False", { reason })] });

test.each([
  ["Cordon", { cordoned: true }, {}, "cordoned"],
  ["Cordon", { drain: true }, {}, "being drained"],
  ["ClusterEligibility", inactive("BadKubeConfig"), {}, "not active (BadKubeConfig)"],
  ["ClusterEligibility", { conditions: [] }, {}, "not contacted yet"],
  ["ClusterEligibility", { deleting: true }, {}, "being removed"],
  ["ClusterEligibility", { status: { lostSince: ago(0) } }, {}, `unreachable since ${ago(0)}`],
  [
    "ClusterNames",
    {},
    { job: { annotations: { [OPTION.clusters]: " b, c " } } },
    "not in the job's berth.dev/clusters",
  ],
  [
    "TaintToleration",
    { taints: [{ key: "spot", effect: "NoSchedule" }] },
    {},
    "the ClusterQueue's policy does not tolerate its taint spot:NoSchedule",
  ],
  [
    "APIServed",
    { status: { jobKinds: ["Job.batch"] } },
    { job: { owner: { apiVersion: "ray.io/v1", kind: "RayJob" } } },
    "does not serve RayJob.ray.io",
  ],
  ["Dependencies", {}, { job: { annotations: lacking } }, "lacks Secret research/token, Namespace research"],
  [
    "Dependencies",
    {},
    { job: { template: withClaim, conditions: [left("b", "WorkerLost")] } },
    "the job's volumes are on b (annotate it berth.dev/movable=true to let it move)",
  ],
  ["Refusals", {}, { job: { conditions: [refusedBy(29)] } }, "refused the job (exceeded quota)"],
  ["Cost", { properties: { cost: "cheap" } }, {}, 'its property cost is "cheap", not a quantity'],
  [
    "ClusterAffinity",
    { properties: { size: "big" } },
    { policy: requiring(having("size", "Gt", "1"), {}) },
    'its property size is "big", not a quantity',
  ],
  [
    "ClusterAffinity",
    { properties: { size: "big" } },
    {
      policy: pickN(
        2,
        preferring({ weight: 1, preference: { propertySorter: { name: "size", sortOrder: "Ascending" } } }),
      ),
    },
    'its property size is "big", not a quantity',
  ],
])("%s rejects only its cluster: %j %j", (plugin, cluster, world, reason) => {
  const { placement, clusters } = explain({ clusters: [aCluster("a", cluster), aCluster("b")], ...world });
  expect(placement).toEqual(placed("b"));
  expect(clusters[1]).toMatchObject({ name: "a", result: "rejected", plugin, reason });
});

test.each([
  ["a refusal has lapsed", { conditions: [refusedBy(30)] }, ["a", "b"]],
  ["a job with a claim has not run yet", { template: withClaim }, ["a", "b"]],
  [
    "a job with a claim is movable",
    { template: withClaim, annotations: { [OPTION.movable]: "true" }, conditions: [left("a", "Drained")] },
    ["b", "a"],
  ],
  ["a cluster failed the job", { conditions: [left("a", "StartTimeout")] }, ["b", "a"]],
  ["a preempted job goes back", { conditions: [left("b", "Evicted")] }, ["b", "a"]],
  ["an empty pin", { annotations: { [OPTION.clusters]: "" } }, ["a", "b"]],
  ["a malformed template", { template: { metadata: 3, spec: { containers: "x", volumes: [null] } } }, ["a", "b"]],
])("ranks both clusters when %s", (_title, job, wanted) => {
  const clusters = [{ ...aCluster("a"), worker: undefined }, aCluster("b", { status: { jobKinds: ["Job.batch"] } })];
  expect(place({ clusters, job })).toEqual(placed(...wanted));
});

test.each([
  ["Gt", ["c"]],
  ["Ge", ["b", "c"]],
  ["Eq", ["b"]],
  ["Ne", ["a", "c"]],
  ["Lt", ["a"]],
  ["Le", ["a", "b"]],
])("a property selector with %s compares quantities, and fails a missing property", (operator, wanted) => {
  const clusters = Object.entries({ a: "1000", b: "1024", c: "1M" }).map(([name, size]) =>
    aCluster(name, { properties: { size } }),
  );
  expect(place({ clusters: [...clusters, aCluster("d")], policy: requiring(having("size", operator, "1Ki")) })).toEqual(
    placed(...wanted),
  );
});

test("available resources are net of Berth's jobs, for any resource name", () => {
  const clusters = ["a", "b"].map((name) => aCluster(name, { shapes: [nodes(1, { cpu: 8, [GPU]: 4 })] }));
  const world = { clusters, holders: [holding("a", { requests: { [GPU]: 1 } })] };
  const fourGpus = (measure) => requiring(having(`resources.kubernetes-fleet.io/${measure}-${GPU}`, "Ge", "4"));
  expect(place({ ...world, policy: fourGpus("available") })).toEqual(placed("b"));
  expect(place({ ...world, policy: fourGpus("allocatable") })).toEqual(placed("b", "a"));
});

test("Load evens out clusters that report no nodes", () => {
  const clusters = ["a", "b", "c"].map((name) => aCluster(name));
  expect(placeMany(9, { clusters })).toEqual({ a: 3, b: 3, c: 3 });
  expect(placeMany(7, { clusters, holders: [holding("a"), holding("a")] })).toEqual({ a: 1, b: 3, c: 3 });
});

test("Cost fills the cheap cluster, spills at once, and comes last to one without a price", () => {
  const priced = (name, cost) => aCluster(name, { properties: cost && { cost }, shapes: [nodes(1, { cpu: 4 })] });
  const clusters = [priced("a"), priced("b", "2"), priced("c", "0.5")];
  expect(placeMany(4, { clusters })).toEqual({ c: 4 });
  expect(placeMany(9, { clusters, policy: pickN(1) })).toEqual({ c: 4, b: 4, a: 1 });
});

describe("Cooldown", () => {
  const cooling = (secondsAgo, shape = podShape(aJob().workload)) =>
    aCluster("a", { status: { cooldowns: [{ shape, until: ago(secondsAgo) }] } });
  test.each([
    ["spares the cluster", cooling(-1), {}, placed("b")],
    ["ends", cooling(0), {}, placed("a", "b")],
    ["concerns one shape", cooling(-1, "other"), {}, placed("a", "b")],
    [
      "holds while another cluster is merely full",
      cooling(-1),
      { shapes: [nodes(1, { cpu: 1 }, { free: {} })] },
      { kind: "noRoom", clusters: ["b"] },
    ],
    [
      "yields when no other cluster could hold the job",
      cooling(-1),
      { shapes: [nodes(1, { cpu: "500m" })] },
      placed("a"),
    ],
  ])("%s", (_title, a, b, wanted) => {
    expect(place({ clusters: [a, aCluster("b", b)] })).toMatchObject(wanted);
  });
});

describe("TopologySpread", () => {
  const policy = pickN(1, { topologySpreadConstraints: [{ topologyKey: "region" }] });
  const inRegion = (name, region, more) => aCluster(name, { labels: { region }, ...more });
  const clusters = [inRegion("e1", "east"), inRegion("e2", "east"), inRegion("w1", "west")];

  test("spreads the jobs of one ClusterQueue", () => {
    const holders = Array.from({ length: 5 }, () => holding("w1", { queue: "other" }));
    expect(placeMany(8, { clusters, policy, holders })).toEqual({ e1: 2, e2: 2, w1: 4 });
  });

  test("recovers from a skew that is already too large", () => {
    const holders = Array.from({ length: 5 }, () => holding("e1"));
    expect(placeMany(5, { clusters, policy, holders })).toEqual({ w1: 5 });
  });

  test("makes a job wait for a job of its queue to leave", () => {
    const world = {
      clusters: [clusters[0], inRegion("w1", "west", { cordoned: true })],
      policy,
      holders: [holding("e1")],
    };
    expect(place(world)).toMatchObject({ kind: "noRoom", clusters: ["e1"] });
    expect(place({ ...world, freed: world.holders })).toEqual(placed("e1"));
  });
});

describe("shapes", () => {
  const shapeOf = (job) => placementShape(aJob(job).workload, aJob(job).podSets);
  const running = (image, cpu) => ({
    template: { spec: { containers: [{ image, resources: { requests: { cpu } } }] } },
  });

  test("differ in all that placement reads", () => {
    const departed = { conditions: [left("a", "Evicted")] };
    const jobs = [
      {},
      { requests: { cpu: 2 } },
      { nodeSelector: { zone: "a" } },
      { tolerations: [{ operator: "Exists" }] },
      { nodeTerms: [{ matchExpressions: [{ key: "zone", operator: "Exists" }] }] },
      { owner: { kind: "Other" } },
      { annotations: usingPolicy("p") },
      { annotations: { [OPTION.clusters]: "p" } },
      { annotations: lacking },
      { conditions: [refusedBy(1)] },
      { conditions: [left("a", "WorkerLost")] },
      departed,
      { ...departed, template: withClaim },
      running("x", "1"),
    ];
    expect(new Set(jobs.map(shapeOf)).size).toBe(jobs.length);
  });

  test("ignore images and Berth's bookkeeping", () => {
    expect(shapeOf({ ...running("x", "1"), annotations: { [MARK.queuedAt]: "1" } })).toBe(shapeOf(running("y", "1")));
    const [x, y, larger] = [running("x", "1"), running("y", "1"), running("x", "2")].map((job) =>
      podShape(aJob(job).workload),
    );
    expect([x === y, x === larger]).toEqual([true, false]);
  });
});
