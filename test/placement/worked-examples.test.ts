import { describe, expect, test } from "vitest";
import { builtInPlugins, Profile } from "../../lib/index.ts";
import { memberFinder } from "../../lib/scheduling/placement/fleet.ts";
import { jobOf } from "../../lib/scheduling/placement/job.ts";
import { combinePolicies } from "../../lib/scheduling/placement/policy.ts";
import { frameworkNamed } from "../../lib/scheduling/placement/profiles.ts";
import { JobView, Ledger } from "../../lib/scheduling/placement/room/ledger.ts";
import { schedule } from "../../lib/scheduling/placement/schedule.ts";
import {
  aCluster,
  aCondition,
  ago,
  aJob,
  aPolicy,
  explain,
  having,
  labelled,
  left,
  NOW_MS,
  nodes,
  pickFixed,
  pickN,
  place,
  preferring,
  requiring,
} from "./builders.ts";

const { clusterAffinity, clusterEligibility, samePlacement, taintToleration, topologySpread } = builtInPlugins;

const kubeFleet = new Profile("default")
  .withPostBatchPlugin(topologySpread)
  .withPreFilterPlugin(clusterAffinity)
  .withPreFilterPlugin(topologySpread)
  .withFilterPlugin(clusterAffinity)
  .withFilterPlugin(clusterEligibility)
  .withFilterPlugin(taintToleration)
  .withFilterPlugin(samePlacement)
  .withFilterPlugin(topologySpread)
  .withPreScorePlugin(clusterAffinity)
  .withPreScorePlugin(topologySpread)
  .withScorePlugin(topologySpread)
  .withScorePlugin(clusterAffinity)
  .withScorePlugin(samePlacement)
  .withArguments("ClusterEligibility", { lostGraceSeconds: 300, inactiveGraceSeconds: 300 });
const config = { profiles: [kubeFleet] };

const picks = (clusters, policy, job) => place({ clusters, policy, job, config }).clusters;
const scoreOf = ({ scores }, name) => scores.find(({ plugin }) => plugin === name)?.score;
const reports = (clusters, policy) => explain({ clusters, policy, config }).clusters;
const affinities = (clusters, policy) =>
  Object.fromEntries(reports(clusters, policy).map((each) => [each.name, scoreOf(each, "ClusterAffinity")]));
const candidates = (clusters, policy) =>
  reports(clusters, policy)
    .filter(({ result }) => result === "candidate")
    .map((each) => [each.name, scoreOf(each, "TopologySpread"), scoreOf(each, "ClusterAffinity")]);

const AVAILABLE_CPU = "resources.kubernetes-fleet.io/available-cpu";
const NODE_COUNT = "kubernetes-fleet.io/node-count";
const sortedBy = (name, sortOrder, weight) => ({ weight, preference: { propertySorter: { name, sortOrder } } });
const taint = (key, value) => ({ key, value, effect: "NoSchedule" });
const abc = ["a", "b", "c"].map((name) => aCluster(name));

describe("under a profile of KubeFleet's plugins", () => {
  test("ties go to the larger name, but PickAll lists by name", () => {
    expect(picks(abc, pickN(1))).toEqual(["c"]);
    expect(picks(abc, pickN(2))).toEqual(["c", "b"]);
    expect(picks(abc, {})).toEqual(["a", "b", "c"]);
    expect(picks(abc, pickN(4))).toEqual(["c", "b", "a"]);
  });

  test("a cluster stays eligible for five minutes of silence or ill health", () => {
    const unhealthy = (secondsAgo) => ({ conditions: [aCondition("Active", "False", { secondsAgo })] });
    const clusters = [
      aCluster("a", { status: { lostSince: ago(301) } }),
      aCluster("b", { status: { lostSince: ago(300) } }),
      aCluster("c", unhealthy(120)),
      aCluster("d", unhealthy(360)),
      aCluster("e", { conditions: [] }),
      aCluster("f", { deleting: true }),
    ];
    expect(picks(clusters, {})).toEqual(["b", "c"]);
  });

  test("each taint needs a toleration, except under PickFixed", () => {
    const clusters = [
      aCluster("a", { taints: [taint("gpu", "true")] }),
      aCluster("b", { taints: [taint("gpu", "true"), taint("spot")] }),
      aCluster("c"),
      aCluster("d", { taints: [taint("gpu", "false")] }),
    ];
    expect(picks(clusters, { tolerations: [{ key: "gpu", value: "true" }] })).toEqual(["a", "c"]);
    expect(picks(clusters, { tolerations: [{ key: "gpu", operator: "Exists" }] })).toEqual(["a", "c", "d"]);
    expect(picks(clusters, { tolerations: [{ operator: "Exists" }] })).toEqual(["a", "b", "c", "d"]);
    expect(picks(clusters, pickFixed("b", "x"))).toEqual(["b"]);
    expect(reports(clusters, pickFixed("b", "x")).at(-1)).toMatchObject({ name: "x", result: "rejected" });
  });

  test("required terms are alternatives, and all of one must hold", () => {
    const sized = (env, cpu, count) => ({ labels: { env }, shapes: [nodes(1, { cpu }), nodes(count - 1, {})] });
    const clusters = [
      aCluster("a", sized("prod", "8000m", 3)),
      aCluster("b", sized("prod", "7900m", 10)),
      aCluster("c", sized("dev", "1", 11)),
      aCluster("d", { labels: { env: "prod" } }),
    ];
    const policy = requiring(
      { ...labelled({ env: "prod" }), ...having(AVAILABLE_CPU, "Ge", "8") },
      having(NODE_COUNT, "Gt", "10"),
    );
    expect(picks(clusters, policy)).toEqual(["a", "c"]);
  });

  test("a sorter scales the weight, and gives nothing for a missing or uniform property", () => {
    const withCpu = (name, cpu) => aCluster(name, { shapes: [nodes(1, { cpu })] });
    const policy = pickN(3, preferring(sortedBy(AVAILABLE_CPU, "Descending", 100)));
    const clusters = [withCpu("a", 10), withCpu("b", 20), withCpu("c", 40), aCluster("d")];
    expect(affinities(clusters, policy)).toEqual({ a: 0, b: 33, c: 100, d: 0 });
    expect(picks(clusters, policy)).toEqual(["c", "b", "d"]);
    expect(affinities([withCpu("a", 20), withCpu("b", 20)], policy)).toEqual({ a: 0, b: 0 });
  });

  test("a filtered cluster stretches the range", () => {
    const priced = (name, cost, taints) => aCluster(name, { properties: { cost }, taints });
    const clusters = [priced("a", "1"), priced("b", "2"), priced("c", "5", [taint("spot")])];
    const policy = pickN(2, preferring(sortedBy("cost", "Ascending", 50)));
    expect(affinities(clusters, policy)).toEqual({ a: 50, b: 38, c: undefined });
    expect(affinities(clusters.slice(0, 2), policy)).toEqual({ a: 50, b: 0 });
  });

  test("a negative half rounds away from zero", () => {
    const sized = (name, count, labels) => aCluster(name, { labels, shapes: [nodes(count, {})] });
    const clusters = [sized("z", 1), sized("b", 2, { tier: "gold" }), sized("c", 3, { tier: "gold" })];
    const gold = { weight: 3, preference: labelled({ tier: "gold" }) };
    const policy = pickN(1, preferring(sortedBy(NODE_COUNT, "Descending", -5), gold));
    expect(affinities(clusters, policy)).toEqual({ z: 0, b: 0, c: -2 });
    expect(picks(clusters, policy)).toEqual(["z"]);
  });

  test("the last cluster wins a tie, and one that is already picked is not picked again", () => {
    const job = { conditions: [left("a", "Evicted")] };
    expect(picks(abc, pickN(1), job)).toEqual(["a"]);
    const withGold = [abc[0], aCluster("b", { labels: { tier: "gold" } }), abc[2]];
    expect(picks(withGold, pickN(1, preferring({ weight: 1, preference: labelled({ tier: "gold" }) })), job)).toEqual([
      "b",
    ]);

    const { picked } = schedule(frameworkNamed("default", [], config), {
      nowMs: NOW_MS,
      job: jobOf(aJob(job), [], NOW_MS),
      policy: combinePolicies(aPolicy("two", pickN(2)), [], undefined),
      clusters: memberFinder(abc)(["a", "b", "c"]).clusters,
      selected: ["a"],
      occupancy: new JobView(
        new Ledger({ holders: [], clusterNamed: () => undefined }),
        { workload: { spec: {} }, podSets: [], assignment: [] },
        [],
      ),
    });
    expect(picked.map(({ cluster }) => cluster.name)).toEqual(["c"]);
  });

  const inRegion = (name, region, taints) => aCluster(name, { labels: { region }, taints });
  const spread = (count, whenUnsatisfiable) =>
    pickN(count, {
      ...preferring({ weight: 100, preference: labelled({ region: "east" }) }),
      topologySpreadConstraints: [{ topologyKey: "region", whenUnsatisfiable }],
    });

  test("spread picks one cluster a cycle", () => {
    const clusters = [inRegion("e1", "east"), inRegion("e2", "east"), inRegion("e3", "east"), inRegion("w1", "west")];
    const three = [
      ["e3", -1, 100],
      ["w1", 1, 0],
      ["e2", -1, 100],
    ];
    expect(candidates(clusters, spread(4))).toEqual(three);
    expect(candidates(clusters, spread(4, "ScheduleAnyway"))).toEqual([...three, ["e1", -1000, 100]]);
  });

  test("an unlabelled cluster escapes spread, and an unusable domain still counts", () => {
    expect(candidates([inRegion("e1", "east"), inRegion("w1", "west"), aCluster("u")], spread(1))).toEqual([
      ["u", 0, 0],
    ]);
    const clusters = [inRegion("e1", "east"), inRegion("e2", "east"), inRegion("w1", "west", [taint("spot")])];
    expect(picks(clusters, spread(2))).toEqual(["e2"]);
  });
});
