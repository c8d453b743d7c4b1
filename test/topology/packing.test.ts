import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { MANAGER } from "../../lib/model/api/names.ts";
import { encodeTopologyAssignment, topologyAssignmentOf } from "../../lib/model/topology/assignment.ts";
import { aJob, aQueue } from "../admission/builders.ts";
import { aCondition, aProfile, GPU } from "../placement/builders.ts";
import {
  admitGangs,
  aFleet,
  aGang,
  aNode,
  aPod,
  gpuQuota,
  holdingHosts,
  hostsOf,
  LEVEL,
  LEVELS,
  racks,
} from "./racks.ts";

const admit = (east, job, world = {}) => admitGangs({ clusters: { east }, jobs: [aGang("job", job)], ...world }).job;

/** As `host:pods`, in the order of ranks. */
const layout = ({ hosts }) =>
  hosts && [...Map.groupBy(hosts, (host) => host)].map(([host, pods]) => `${host}:${pods.length}`).join(" ");

const ONE_RACK = racks({ "a/1": [3, 3, 2, 1] });
const TWO_BLOCKS = racks({ "a/1": [4, 4], "a/2": [4], "b/1": [8, 8], "b/2": [2] });

test.each([
  [
    "the largest hosts first, and the tightest for the rest",
    ONE_RACK,
    { pods: 7, required: "rack" },
    "a-1-0:3 a-1-1:3 a-1-3:1",
  ],
  ["the smallest first if unconstrained", ONE_RACK, { pods: 7 }, "a-1-0:3 a-1-1:1 a-1-2:2 a-1-3:1"],
  ["the tightest rack", TWO_BLOCKS, { pods: 4, required: "rack" }, "a-2-0:4"],
  ["racks of one name in two blocks are two racks", TWO_BLOCKS, { pods: 17, required: "rack" }, undefined],
  ["a preferred rack gives way to a block", TWO_BLOCKS, { pods: 17, preferred: "rack" }, "b-1-0:8 b-1-1:8 b-2-0:1"],
  ["and a block to the cluster", TWO_BLOCKS, { pods: 20, preferred: "rack" }, "a-2-0:4 b-1-0:8 b-1-1:8"],
  ["no slice is split", ONE_RACK, { pods: 6, required: "rack", slices: [["host", 2]] }, "a-1-0:2 a-1-1:2 a-1-2:2"],
  [
    "slices within slices",
    TWO_BLOCKS,
    {
      pods: 12,
      required: "block",
      slices: [
        ["rack", 6],
        ["host", 3],
      ],
    },
    "b-1-0:6 b-1-1:6",
  ],
])("%s", (_title, nodes, job, expected) => {
  expect(layout(admit(nodes, job))).toBe(expected);
});

test.each([
  ["not ready", { ready: "False" }],
  ["cordoned", { unschedulable: true }],
  ["tainted", { taints: [{ key: "mine", effect: "NoSchedule" }] }],
  ["of another flavor", { labels: { pool: "cpu" } }],
  ["in no rack", { labels: { [LEVEL.rack]: "" } }],
  ["short of processors", { cpu: 1 }],
])("a node that is %s is passed over", (_title, unusable) => {
  expect(layout(admit([aNode("a/1/tight", 2, unusable), aNode("a/1/roomy", 8)], { pods: 2, required: "host" }))).toBe(
    "roomy:2",
  );
});

test("where the lowest level is the rack, places are racks and room is still counted node by node", () => {
  const world = { clusters: { east: racks({ "a/1": [3, 3], "a/2": [4, 4] }) }, levels: LEVELS.slice(0, 2) };
  const jobs = [0, 1, 2].map((at) => aGang(`j${at}`, { at, pods: [3, 2, 2][at], gpus: 2, required: "rack" }));
  expect(Object.values(admitGangs({ ...world, jobs })).map(layout)).toEqual(["a/2:3", "a/1:2", undefined]);
});

describe("a leader", () => {
  const led = (pods, gpus) => ({
    podSets: [
      { name: "leader", gpus, required: "rack", group: "mpi" },
      { name: "workers", pods, gpus: 4, required: "rack", group: "mpi" },
    ],
  });

  test.each([
    ["shares a host with its workers if it can", led(2, 0), ["a-1-0", "a-1-0", "a-1-1"]],
    ["is not left out of a rack that only its workers fit", led(2, 1), ["b-1-1", "b-1-0", "b-1-0"]],
  ])("%s", (_title, job, hosts) => {
    expect(admit(TWO_BLOCKS, job).hosts).toEqual(hosts);
  });

  test("goes where it displaces no worker", () => {
    expect(admit(racks({ "a/1": [4, 5] }), led(2, 1)).hosts).toEqual(["a-1-1", "a-1-0", "a-1-1"]);
  });

  test("is named when only it finds no room", () => {
    expect(admit(racks({ "a/1": [4, 4] }), led(2, 1)).message).toContain(
      "with 8 in all, but no room for the leader too",
    );
  });
});

describe("a gang that does not fit holds no quota, and says why", () => {
  const nodes = racks({ "a/1": [8, 8], "a/3": [8, 8] });
  const pods = [aPod("a-1-0", { [GPU]: 8 }), aPod("a-3-0", { [GPU]: 2 }), aPod("a-3-1", { [GPU]: 2 })];

  test.each([
    [
      { pods: 16, required: "rack" },
      "waits for room",
      "east: needs 16 GPUs in one rack; the best is east/a/3, with 12 free.",
    ],
    [
      { pods: 3, gpus: 4, required: "rack" },
      "waits for room",
      "east/a/3, with 12 free, but room for only 2 of its 3 pods.",
    ],
    [
      { pods: 24, preferred: "rack", slices: [["host", 4]] },
      "waits for room",
      "needs 24 GPUs, each 4 pods in one node; its nodes have 20 free.",
    ],
    [
      { pods: 17, required: "rack" },
      "No cluster can run",
      "needs 17 GPUs in one rack; the largest is east/a/1, with 16 in all.",
    ],
    [
      { gpus: 9, required: "rack" },
      "No cluster can run",
      "a pod asks for 9 nvidia.com/gpu, but the largest node that it may use has 8",
    ],
  ])("%j", (job, verdict, numbers) => {
    const { assignment, message } = admit({ nodes, pods }, job);
    expect(assignment).toBeUndefined();
    expect(message).toContain(verdict);
    expect(message).toContain(numbers);
  });

  test("even under a profile that leaves out Fit", () => {
    const world = { profiles: [aProfile("default", { filter: [], score: [] })] };
    expect(admit({ nodes, pods }, { pods: 16, required: "rack" }, world).message).toContain("with 12 free");
  });
});

describe("the cluster", () => {
  const chosen = (clusters, job) => admitGangs({ clusters, jobs: [aGang("job", job)] }).job;
  const [scattered, roomy, tight] = [{ "a/1": [4], "a/2": [4] }, { "a/1": [8, 8] }, { "a/1": [8] }].map(racks);
  const UNREADABLE = { status: { conditions: [aCondition("Surveyed", "True")] } };

  test.each([
    [
      "keeps the gang in one rack, although another is cheaper",
      { a: { nodes: scattered, properties: { cost: "1" } }, b: roomy },
      "b",
    ],
    ["has the tightest rack", { a: roomy, b: tight, c: roomy }, "b"],
    ["is the cheaper of two that have a rack", { a: { nodes: roomy, properties: { cost: "1" } }, b: tight }, "a"],
  ])("%s", (_title, clusters, name) => {
    expect(chosen(clusters, { pods: 8, preferred: "rack" }).clusters).toEqual([name]);
  });

  test.each([
    ["runs Kueue, which places the pods", { nodes: tight, protocol: "Kueue" }, "required", "unpinned"],
    ["runs Kueue and has no such rack", { nodes: scattered, protocol: "Kueue" }, "required", "waits"],
    ["has not been looked at", {}, "preferred", "waits"],
    ["hides its nodes", UNREADABLE, "preferred", "unpinned"],
    ["hides its nodes", UNREADABLE, "required", "waits"],
    ["is autoscaled", { nodes: [], autoscaled: true }, "preferred", "unpinned"],
    ["is autoscaled", { nodes: [], autoscaled: true }, "required", "waits"],
  ])("%s (%#)", (_title, east, mode, outcome) => {
    const { hosts } = chosen({ east }, { pods: 8, [mode]: "rack" });
    expect(hosts).toEqual(outcome === "waits" ? undefined : []);
  });

  test("may be the manager", () => {
    const jobs = [0, 1].map((at) => aGang(`j${at}`, { at, pods: 8, required: "rack" }));
    const { j0, j1 } = admitGangs({ clusters: { [MANAGER]: tight }, clustersOf: () => undefined, jobs });
    expect([j0.clusters, layout(j0)]).toEqual([[], "a-1-0:8"]);
    expect(j1.message).toContain("The manager: needs 8 GPUs in one rack; the best is a/1, with 0 free");
  });
});

describe("flavors", () => {
  const queueOf = (...names) => [
    aQueue("team", { flavors: Object.fromEntries(names.map((name) => [name, gpuQuota(99)])) }),
  ];

  test.each([
    [["plain", "gpu"], { required: "rack" }, "gpu"],
    [["gpu", "plain"], { topology: undefined }, "plain"],
    [["gpu"], { topology: undefined }, "gpu"],
    [["plain"], { preferred: "rack" }, "plain"],
    [["plain"], { required: "rack" }, "none of its flavors has a topologyName"],
    [["gpu"], { topology: { required: "row", slices: [] } }, "gpu has no level row"],
  ])("of %j, %j gets: %s", (flavors, job, expected) => {
    const { assignment, message } = admit(ONE_RACK, job, { queues: queueOf(...flavors) });
    expect(assignment?.[0].flavors.cpu ?? message).toContain(expected);
  });
});

describe("Berth's other jobs", () => {
  const nodes = racks({ "a/1": [8], "a/2": [8] });
  const unpinned = holdingHosts("other", undefined, { gpus: 8, topology: undefined, flavor: "plain" });

  test.each([
    ["count where their pods were seen", [unpinned], "a-2-0", "a-1-0:8"],
    ["count where they first fit until then", [unpinned], "elsewhere", "a-2-0:8"],
    ["count no more once they have ended", [], "a-1-0", "a-1-0:8"],
  ])("%s", (_title, holders, seenOn, expected) => {
    const pods = [aPod(seenOn, { [GPU]: 8 }, "other")];
    expect(layout(admit({ nodes, pods }, { pods: 8, required: "rack" }, { holders }))).toBe(expected);
  });

  test.each([
    ["hostname", { nodeSelector: { [LEVEL.host]: "a-1-0" } }],
    ["name", { nodeTerms: [{ matchFields: [{ key: "metadata.name", operator: "In", values: ["a-1-0"] }] }] }],
  ])("one that selects a node by its %s waits for that node", (_title, selector) => {
    const plain = aJob("job", "team", { requests: { [GPU]: 1 }, ...selector });
    const job = { ...plain, workload: aGang("job").workload };
    const queues = [aQueue("team", { flavors: { plain: gpuQuota(99), gpu: gpuQuota(99) } })];
    const outcomeBeside = (host) =>
      admitGangs({
        clusters: { east: nodes },
        queues,
        jobs: [job],
        holders: [holdingHosts("gang", [host], { gpus: 8 })],
      }).job.clusters;
    expect([outcomeBeside("a-1-0"), outcomeBeside("a-2-0")]).toEqual([undefined, ["east"]]);
  });
});

describe("preemption", () => {
  const nodes = racks({ "a/1": [8, 8], "a/2": [8, 8], "a/3": [8, 8] });
  const each = (name, rack, more) =>
    [0, 1].map((host) => holdingHosts(`${name}${host}`, [`a-${rack}-${host}`], { gpus: 8, ...more }));
  const whole = (name, rack, more) => holdingHosts(name, [`a-${rack}-0`, `a-${rack}-1`], { gpus: 8, ...more });
  const victimsAmong = (holders, { gpus = 999, queues, clusters = { east: nodes }, pods = 2 } = {}) =>
    admitGangs({
      clusters,
      holders,
      queues: queues ?? [aQueue("team", { flavors: { gpu: gpuQuota(gpus) }, within: "LowerPriority" })],
      jobs: [aGang("job", { pods, gpus: 8, required: "rack", priority: 10 })],
    }).job.victims;

  test.each([999, 48])("frees the rack with the fewest victims, under a quota of %i", (gpus) => {
    expect(victimsAmong([...each("x", 1), whole("big", 2, { priority: 1 }), ...each("y", 3)], { gpus })).toEqual([
      "big",
    ]);
  });

  test("of equally few, takes those of the lowest priority", () => {
    expect(
      victimsAmong([whole("x", 1, { priority: 2 }), whole("y", 2, { priority: 1 }), whole("z", 3, { priority: 3 })]),
    ).toEqual(["y"]);
  });

  test("evicts nobody if every rack has a job that it may not evict", () => {
    const holders = [1, 2, 3].flatMap((rack) => [
      each(`r${rack}-`, rack)[0],
      each(`r${rack}-`, rack, { priority: 20 })[1],
    ]);
    expect(victimsAmong(holders)).toBeUndefined();
  });

  test("counts on those that are leaving", () => {
    expect(victimsAmong([whole("x", 1), ...each("y", 2, { evicted: true }), whole("z", 3)])).toEqual(["y0", "y1"]);
  });

  test("takes one large job in a rack before several small ones", () => {
    const small = Array.from({ length: 8 }, (_, at) => holdingHosts(`s${at}`, ["a-1-0"]));
    const large = holdingHosts("large", ["a-1-1"], { gpus: 8, priority: 1 });
    expect(victimsAmong([...small, large], { clusters: { east: nodes.slice(0, 2) }, pods: 1 })).toEqual(["large"]);
  });

  test("looks at every cluster", () => {
    const clusters = { east: nodes.slice(0, 2), west: nodes.slice(0, 2) };
    expect(victimsAmong([...each("x", 1), whole("far", 1, { cluster: "west" })], { clusters })).toEqual(["far"]);
  });

  test("reclaims in the rack that it can free, and no more than was lent", () => {
    const queues = [
      aQueue("team", { cohort: "all", flavors: { gpu: gpuQuota(16) }, reclaim: "Any" }),
      aQueue("other", { cohort: "all", flavors: { gpu: gpuQuota(32) } }),
    ];
    const crossing = [0, 1].map((host) =>
      holdingHosts(`c${host}`, [`a-1-${host}`, `a-2-${host}`], { gpus: 8, queue: "other" }),
    );
    expect(victimsAmong([...crossing, whole("z", 3, { queue: "other", priority: 5 })], { queues })).toEqual(["z"]);
  });
});

describe("the pods of a failed node", () => {
  const nodes = racks({ "a/1": [2, 2, 1, 1], "a/2": [2, 2], "b/1": [8] });
  function replaced(hosts, job, { failed = ["a-1-0"], others = [], east = nodes } = {}) {
    const holder = holdingHosts("job", hosts, job);
    const placer = aFleet({ clusters: { east }, holders: [holder, ...others] }).placer();
    return placer.replaceHosts(holder, new Set(failed))?.flatMap(hostsOf);
  }
  const HOSTS = ["a-1-0", "a-1-0", "a-1-1", "a-1-1"];
  const others = [holdingHosts("other", ["a-1-3"])];

  test.each([
    ["stay in the required rack, at their ranks", { required: "rack" }, {}, ["a-1-2", "a-1-3"]],
    ["do so when the node is gone", { required: "rack" }, { east: nodes.slice(1) }, ["a-1-2", "a-1-3"]],
    ["find no place in a full rack", { required: "rack" }, { others }, undefined],
    ["go next door if the rack is only preferred", { preferred: "rack" }, { others }, ["a-2-0", "a-2-0"]],
    ["keep a slice on one host", { required: "block", slices: [["host", 2]] }, {}, ["a-2-0", "a-2-0"]],
    ["stay with the rest of their slice", { slices: [["rack", 4]] }, { others }, undefined],
  ])("%s", (_title, job, world, expected) => {
    expect(replaced(HOSTS, job, world)).toEqual(expected && [...expected, "a-1-1", "a-1-1"]);
  });

  test("stay together when every node of the gang has failed", () => {
    const hosts = replaced(HOSTS, { required: "rack" }, { failed: ["a-1-0", "a-1-1"], others });
    expect(hosts).toEqual(["a-2-0", "a-2-0", "a-2-1", "a-2-1"]);
  });
});

test("any gangs in any racks keep their constraints, share no room, and are stored as they were placed", async () => {
  const hostSizes = fc.array(fc.integer({ min: 0, max: 8 }), { minLength: 1, maxLength: 4 });
  const cluster = fc.dictionary(fc.constantFrom("a/1", "a/2", "a/3", "b/1", "b/2"), hostSizes, { minKeys: 1 });
  const gang = fc.record({
    gpus: fc.integer({ min: 1, max: 4 }),
    slices: fc.integer({ min: 1, max: 4 }),
    size: fc.integer({ min: 1, max: 3 }),
    required: fc.constantFrom("block", "rack", undefined),
  });
  let started = 0;
  await fc.assert(
    fc.property(cluster, fc.array(gang, { maxLength: 6 }), (sizes, gangs) => {
      const nodes = racks(sizes);
      const free = new Map(nodes.map(({ metadata, status }) => [metadata.name, status.allocatable[GPU]]));
      const jobs = gangs.map(({ gpus, slices, size, required }, at) =>
        aGang(`j${at}`, { at, gpus, required, pods: slices * size, slices: [["host", size]] }),
      );
      const outcomes = admitGangs({ clusters: { east: nodes }, jobs });
      for (const [at, { gpus, slices, size, required }] of gangs.entries()) {
        const domainOf = (host) => host.slice(0, { block: 1, rack: 3 }[required] ?? 0);
        const holds = (hosts) =>
          hosts.reduce((sum, host) => sum + Math.floor(free.get(host) / gpus / size), 0) >= slices;
        const { hosts, assignment } = outcomes[`j${at}`];
        expect(hosts !== undefined).toBe([...Map.groupBy(free.keys(), domainOf).values()].some(holds));
        if (!hosts) continue;
        started++;
        expect(hosts).toHaveLength(slices * size);
        expect(new Set(hosts.map(domainOf)).size).toBe(1);
        expect(hosts).toEqual(hosts.map((_, rank) => hosts[rank - (rank % size)]));
        for (const host of hosts) free.set(host, free.get(host) - gpus);
        const [{ topology }] = assignment;
        expect(topologyAssignmentOf({ topologyAssignment: encodeTopologyAssignment(topology) })).toEqual(topology);
      }
      expect(Math.min(...free.values())).toBeGreaterThanOrEqual(0);
    }),
    { seed: 14, numRuns: 150 },
  );
  expect(started).toBeGreaterThan(100);
});
