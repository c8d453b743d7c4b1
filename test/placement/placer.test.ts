import { describe, expect, test, vi } from "vitest";
import { noRoom, Profile, skip, success, unschedulable } from "../../lib/index.ts";
import { OPTION } from "../../lib/model/api/names.ts";
import {
  aCluster,
  aCondition,
  aPolicy,
  aProfile,
  explain,
  holding,
  labelled,
  nodes,
  pickFixed,
  pickN,
  place,
  placed,
  placeMany,
  requiring,
  usingPolicy,
} from "./builders.ts";

const impossible = (text) => ({ kind: "impossible", message: expect.stringContaining(text) });
const ab = [aCluster("a"), aCluster("b")];

describe("a job's own choices", () => {
  const clusters = [
    aCluster("east", { labels: { area: "us" } }),
    aCluster("paris", { labels: { area: "eu" } }),
    aCluster("secret", { labels: { area: "us" }, taints: [{ key: "secret", effect: "NoSchedule" }] }),
    aCluster("west", { labels: { area: "us" } }),
  ];
  const profiles = [aProfile("bare", { filter: [] })];
  const inUs = requiring(labelled({ area: "us" }));
  const tolerant = { tolerations: [{ operator: "Exists" }] };

  describe.each(["LocalQueue", "job"])("through the policy of its %s", (level) => {
    test.each([
      ["add a condition", undefined, inUs, ["east", "west"]],
      ["keep the queue's tolerations", tolerant, inUs, ["east", "secret", "west"]],
      ["cannot replace a condition", inUs, requiring(labelled({ area: "eu" })), undefined],
      ["cannot tolerate", undefined, tolerant, ["east", "paris", "west"]],
      ["cannot widen by PickFixed", inUs, pickFixed("paris", "secret", "west"), ["west"]],
      ["cannot leave the queue's PickFixed", pickFixed("secret", "paris"), pickFixed("secret", "west"), ["secret"]],
      ["cannot drop filters by a profile", inUs, { profileName: "bare" }, ["east", "west"]],
      ["cannot raise N", pickN(1), pickN(3), ["west"]],
    ])("%s", (_title, policy, own, wanted) => {
      const attached =
        level === "job"
          ? { policies: [aPolicy("own", own)], job: { annotations: usingPolicy("own") } }
          : { localPolicy: own };
      expect(place({ clusters, profiles, policy, ...attached }).clusters).toEqual(wanted);
    });
  });

  test("a pin narrows, and its job waits although another cluster is free", () => {
    const job = { annotations: { [OPTION.clusters]: "paris,secret,west" } };
    expect(place({ clusters, policy: inUs, job })).toEqual(placed("west"));
    const full = aCluster("west", { shapes: [nodes(1, { cpu: 1 })] });
    expect(place({ clusters: [clusters[0], full], holders: [holding("west")], job })).toMatchObject({
      kind: "noRoom",
      clusters: ["west"],
    });
  });
});

describe("profiles", () => {
  const clusters = [aCluster("a", { properties: { cost: "2" } }), aCluster("b", { properties: { cost: "1" } })];
  const byLoad = (name) => aProfile(name, { score: ["Load"] });

  test("the policy's goes before `default`, and that before the built-in one", () => {
    expect(placeMany(4, { clusters, profiles: [byLoad("even")] })).toEqual({ b: 4 });
    expect(placeMany(4, { clusters, profiles: [byLoad("default")] })).toEqual({ a: 2, b: 2 });
    const profiles = [byLoad("default"), aProfile("cheap", { score: ["Cost", "Load"] })];
    expect(placeMany(4, { clusters, profiles, policy: { profileName: "cheap" } })).toEqual({ b: 4 });
  });

  test("none can turn off a cordon or the check of health", () => {
    const sick = [aCluster("a", { cordoned: true }), aCluster("b", { conditions: [aCondition("Active", "False")] })];
    expect(place({ clusters: sick, profiles: [aProfile("default", { filter: [] })] })).toEqual({
      kind: "impossible",
      message: "No cluster can run this job. a: cordoned; b: not active (Test).",
    });
  });

  test.each([
    [
      { filter: ["Fitt"] },
      "SchedulingProfile odd cannot be used: there is no plugin Fitt; the plugins are APIServed, ",
    ],
    [{ filter: ["Load"] }, "plugin Load has no filter step"],
    [{ pluginConfig: [{ name: "Load", args: {} }] }, "plugin Load takes no arguments"],
    [{ pluginConfig: [{ name: "ClusterEligibility", args: { grace: 1 } }] }, "not grace"],
    [{ pluginConfig: [{ name: "ClusterEligibility", args: { lostGraceSeconds: "1" } }] }, "must be a number"],
  ])("a bad one stops only its own jobs: %j", (spec, message) => {
    const world = { clusters, profiles: [aProfile("odd", spec)], policies: [aPolicy("p", { profileName: "odd" })] };
    expect(place({ ...world, job: { annotations: usingPolicy("p") } })).toEqual(impossible(message));
    expect(place(world).kind).toBe("placed");
  });
});

test.each([
  [{ job: { annotations: usingPolicy("gone") } }, "The job names PlacementPolicy gone, which does not exist."],
  [{ policy: { profileName: "gone" } }, "SchedulingProfile gone does not exist."],
  [{ policy: pickN(0) }, "PlacementPolicy ofQueue picks no cluster."],
  [{ job: { annotations: { [OPTION.clusters]: "typo" } } }, "typo: not one of this queue's clusters; a, b: not in"],
  [{ clustersOf: () => ["gone"] }, "gone: no such MultiKueueCluster."],
  [{ clustersOf: () => [] }, "Its queue has no clusters."],
  [{ config: { plugins: [{ name: "Fit" }] } }, "two plugins are named Fit"],
])("says what is missing: %j", (world, message) => {
  expect(place({ clusters: ab, ...world })).toEqual(impossible(message));
});

test("a queue that runs its jobs on the manager needs no cluster", () => {
  expect(place({ clusters: [], clustersOf: () => undefined })).toEqual(placed());
});

test("a large fleet gives 20 candidates, or a message of bounded length", () => {
  const fleet = (more) => Array.from({ length: 500 }, (_, index) => aCluster(`c${index}`, more(index)));
  expect(place({ clusters: fleet(() => ({})) }).clusters).toHaveLength(20);
  expect(place({ clusters: fleet(() => ({ cordoned: true })) })).toEqual(impossible("c19 and 480 more: cordoned."));
  const varied = fleet((index) => ({ shapes: [nodes(1, { cpu: `${index}m` })] }));
  expect(place({ clusters: varied })).toEqual(impossible("480 more clusters have other reasons."));
});

test("an explanation gives each cluster's result, scores and room", () => {
  const shapes = [nodes(2, { cpu: 2, pods: 10 })];
  const clusters = [aCluster("a", { shapes }), aCluster("b", { shapes }), aCluster("c", { cordoned: true })];
  const scores = (load) => [
    { plugin: "AvoidFull", score: 0 },
    { plugin: "Fit", score: 1 },
    { plugin: "Load", score: load },
  ];
  expect(explain({ clusters, policy: pickN(1), holders: [holding("b")] })).toEqual({
    placement: placed("a"),
    policies: ["ofQueue"],
    profile: "default",
    clusters: [
      { name: "a", result: "candidate", scores: scores(0), free: { cpu: "4", pods: "20" } },
      { name: "b", result: "outranked", scores: scores(-1), free: { cpu: "3", pods: "19" } },
      { name: "c", result: "rejected", plugin: "Cordon", reason: "cordoned", scores: [] },
    ],
  });
});

describe("a user's plugin", () => {
  const using = (hooks) => ({ clusters: ab, config: { plugins: [{ name: "Mine", ...hooks }] } });
  const fail = () => {
    throw new Error("boom");
  };

  test("is set up once for all its points and passes, and gets its settings", () => {
    const setUp = vi.fn(({ favourite }) => favourite);
    const plugin = {
      name: "Mine",
      setUp,
      filter: () => success,
      score: (_, { name }, favourite) => Number(name === favourite),
    };
    const profile = new Profile("default")
      .withFilterPlugin(plugin)
      .withScorePlugin(plugin)
      .withArguments("Mine", { favourite: "b" });
    const world = { clusters: ab, config: { profiles: [profile] } };
    expect([place(world), place(world)]).toEqual([placed("b", "a"), placed("b", "a")]);
    expect(setUp).toHaveBeenCalledTimes(1);
  });

  test("has state for one cycle, and may ask for more cycles", () => {
    const compute = vi.fn(({ selected }) => selected.length);
    const filter = (cycle) => (cycle.once(compute) < 2 ? success : unschedulable("enough"));
    const world = { ...using({ postBatch: () => 1, filter }), clusters: [...ab, aCluster("c")], policy: pickN(3) };
    expect(place(world)).toEqual(placed("c", "b"));
    expect(compute).toHaveBeenCalledTimes(3);
  });

  test("can skip its own steps", () => {
    expect(place(using({ preFilter: () => skip, filter: fail, preScore: () => skip, score: fail }))).toEqual(
      placed("a", "b"),
    );
  });

  test("can make a job wait", () => {
    expect(place(using({ filter: () => noRoom("no licence") }))).toEqual({
      kind: "noRoom",
      clusters: ["a", "b"],
      message: "No cluster has room now. a, b: no licence.",
    });
  });

  test.each([
    ["filter", success, fail, "boom"],
    ["filter", success, () => skip, 'filter may not return {"kind":"skip"}'],
    ["filter", success, () => undefined, "filter may not return undefined"],
    ["filter", success, async () => fail(), "filter may not be async"],
    ["score", 0, fail, "boom"],
    ["score", 0, () => Number.NaN, "score may not return NaN"],
  ])("whose %s fails for one cluster costs only that cluster", (point, good, bad, why) => {
    const { placement, clusters } = explain(using({ [point]: (_, { name }) => (name === "a" ? bad() : good) }));
    expect(placement).toEqual(placed("b"));
    expect(clusters[1].reason).toBe(`plugin Mine failed: ${why}`);
  });

  test("that fails for one job costs only that job", () => {
    const world = using({ preFilter: ({ job }) => (job.podAnnotations.bad ? fail() : skip), filter: fail });
    const job = { template: { metadata: { annotations: { bad: "yes" } } } };
    expect(place({ ...world, job })).toEqual({ kind: "impossible", message: "Plugin Mine failed: boom." });
    expect(place(world)).toEqual(placed("a", "b"));
  });
});
