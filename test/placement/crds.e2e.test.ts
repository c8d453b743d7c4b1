import { afterAll, beforeAll, expect, test } from "vitest";
import { installCrds } from "../../lib/controllers/deploy-crds/install.ts";
import { schedulingProfiles } from "../../lib/model/api/berth.ts";
import { placementPolicies } from "../../lib/model/api/placement-policy.ts";
import { startControlPlane } from "../support/index.ts";
import { having, labelled, pickFixed, pickN, preferring, requiring } from "./builders.ts";

let cluster;
beforeAll(async () => {
  cluster = await startControlPlane();
  await installCrds(cluster.client, ["berth"]);
});
afterAll(() => cluster?.stop());

const create = (resource, spec) =>
  cluster.client.with({ dryRun: true }).create(resource, { metadata: { name: "test" }, spec });
const sorter = { propertySorter: { name: "cost", sortOrder: "Ascending" } };
const spread = { topologySpreadConstraints: [{ topologyKey: "region" }] };

test.each([
  {},
  pickFixed("a", "b"),
  pickN(2, { ...spread, ...preferring({ weight: -5, preference: sorter }), profileName: "cheap" }),
  requiring({ ...labelled({ env: "prod" }), ...having("cost", "Lt", "1.5") }),
  { tolerations: Array.from({ length: 100 }, (_, index) => ({ key: `k${index}`, operator: "Exists" })) },
])("the API server stores a valid policy: %#", async (spec) => {
  expect((await create(placementPolicies, spec)).spec).toMatchObject(spec);
});

test.each([
  [{ placementType: "PickFixed" }, "PickFixed needs clusterNames"],
  [{ clusterNames: ["a"] }, "PickFixed needs clusterNames"],
  [pickFixed("a", "a"), "Duplicate value"],
  [{ placementType: "PickN" }, "PickN needs numberOfClusters"],
  [{ numberOfClusters: 1 }, "PickN needs numberOfClusters"],
  [{ ...pickFixed("a"), tolerations: [{ operator: "Exists" }] }, "PickFixed takes no affinity"],
  [spread, "topologySpreadConstraints need placementType PickN"],
  [preferring({ weight: 1, preference: {} }), "preferred terms need placementType PickN"],
  [requiring(sorter), "a required term takes no propertySorter"],
  [pickN(1, preferring({ weight: 1, preference: having("cost", "Lt", "1") })), "takes no propertySelector"],
  [requiring(having("cost", "Lt", "cheap")), "should match"],
  [requiring({ labelSelector: { matchExpressions: [{ key: "env", operator: "In" }] } }), "In and NotIn need values"],
  [{ tolerations: [{ key: "a", operator: "Exists", value: "b" }] }, "Exists takes no value"],
  [{ tolerations: [{ value: "b" }] }, "Equal needs a key"],
  [{ tolerations: [{ key: "a" }, { key: "a", operator: "Equal" }] }, "tolerations must be unique"],
])("the API server refuses %j", async (spec, message) => {
  await expect(create(placementPolicies, spec)).rejects.toThrow(message);
});

test("a profile keeps its plugins' arguments, and lists no plugin twice", async () => {
  const spec = { score: ["Load"], pluginConfig: [{ name: "Mine", args: { nested: { list: [1] } } }] };
  expect((await create(schedulingProfiles, spec)).spec).toEqual(spec);
  await expect(create(schedulingProfiles, { score: ["Load", "Load"] })).rejects.toThrow("Duplicate value");
});
