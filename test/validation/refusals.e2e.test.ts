import { beforeAll, expect, test } from "vitest";
import { pathOf } from "../../lib/clients/kube/paths.ts";
import { crdsOf } from "../../lib/controllers/deploy-crds/bundles.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { eventually, sharedFleet } from "../support/index.ts";

let client;
beforeAll(async () => {
  ({ client } = (await sharedFleet()).manager);
  // The API server loads new policies a moment after they are stored.
  await eventually("the Workload policies hold", () =>
    dryRun("Workload", { ...pods({}), preemptionGates: [{ name: "a" }] }),
  );
});

/** Gives the warnings, or throws the refusal. */
async function dryRunAt(path, body) {
  return (await client.connection.call("POST", path, { body, query: { dryRun: "All" } })).warnings;
}

function dryRun(kind, spec) {
  const { resource } = crdsOf(["kueue"]).find((each) => each.resource.kind === kind);
  const path = pathOf(resource, { namespace: resource.namespaced ? "default" : undefined });
  return dryRunAt(path, { apiVersion: "kueue.x-k8s.io/v1beta2", kind, metadata: { name: "dry" }, spec });
}

const group = (quota, flavor = "f", name = "cpu") => ({
  coveredResources: [name],
  flavors: [{ name: flavor, resources: [{ name, nominalQuota: 1, ...quota }] }],
});
const quota = (fields, spec = {}) => ({ resourceGroups: [group(fields)], ...spec });
const pods = (...podSets) => ({ podSets: podSets.map((each, at) => ({ name: `p${at}`, template: {}, ...each })) });
const asking = (requests, list = "containers") =>
  pods({ template: { spec: { [list]: [{ resources: { requests } }] } } });
const QUOTA = "spec.resourceGroups[0].flavors[0].resources[0]";

test.each([
  ["ClusterQueue", `${QUOTA}.nominalQuota: must not be negative`, quota({ nominalQuota: "-1" })],
  ["ClusterQueue", `${QUOTA}.nominalQuota`, quota({ nominalQuota: "many" })],
  ["ClusterQueue", "set spec.cohortName", quota({ borrowingLimit: 1 })],
  ["ClusterQueue", `${QUOTA}.lendingLimit: 1001m is more`, quota({ lendingLimit: "1001m" }, { cohortName: "c" })],
  ["ClusterQueue", "spec.resourceGroups[1].coveredResources[0]", { resourceGroups: [group({}), group({}, "g")] }],
  ["ClusterQueue", "borrowWithinCohort.policy", { preemption: { borrowWithinCohort: { policy: "LowerPriority" } } }],
  ["ClusterQueue", "flavorFungibility.preference", { flavorFungibility: { preference: "BorrowingOverPreemption" } }],
  ["ClusterQueue", "spec.cohortName", { cohortName: "Not A Name" }],
  ["Cohort", `${QUOTA}.lendingLimit: needs spec.parentName`, quota({ lendingLimit: 1 })],
  ["ResourceFlavor", "spec.nodeLabels[zone]", { nodeLabels: { zone: "a b" } }],
  ["ResourceFlavor", "spec.tolerations[0].operator", { tolerations: [{ value: "a" }] }],
  ["ResourceFlavor", "spec.nodeLabels", { topologyName: "t" }],
  ["AdmissionCheck", "spec.controllerName", {}],
  ["MultiKueueConfig", "names a cluster twice", { clusters: ["a", "a"] }],
  ["MultiKueueCluster", "spec.clusterSource", {}],
  ["Topology", "last level", { levels: [{ nodeLabel: "kubernetes.io/hostname" }, { nodeLabel: "rack" }] }],
  ["Workload", "spec.podSets[0].minCount", pods({ count: 1, minCount: 2 })],
  ["Workload", "at most one may have a minCount", pods({ minCount: 1 }, { minCount: 1 })],
  ["Workload", "must not be negative", asking({ cpu: -0.5 })],
  ["Workload", "must not be negative", asking({ memory: "-1Gi" }, "initContainers")],
  ["Workload", "must not be negative", pods({ template: { spec: { resources: { limits: { cpu: "-1m" } } } } })],
  ["Workload", "must not name pods", asking({ pods: 1 })],
  [
    "Workload",
    "spec.priority",
    { ...pods({}), priorityClassRef: { group: KUEUE.group, kind: "WorkloadPriorityClass", name: "a" } },
  ],
])("a %s is refused with %s", async (kind, message, spec) => {
  await expect(dryRun(kind, spec)).rejects.toThrow(message);
});

test.each([
  ["ClusterQueue", quota({ lendingLimit: "1000m", borrowingLimit: 0 }, { cohortName: "c" })],
  ["Cohort", quota({ lendingLimit: 5 }, { parentName: "p" })],
  ["LocalQueue", { clusterQueue: "q" }],
  ["Workload", asking({ cpu: 0.5, memory: "1Gi", "example.com/gpu": 0 })],
  ["Workload", pods({ template: { spec: { containers: [{ resources: null }], initContainers: null } } })],
])("a sound %s passes without a word", async (kind, spec) => {
  expect(await dryRun(kind, spec)).toBe("");
});

test.each([
  [
    "ClusterQueue",
    "concurrent admission",
    { concurrentAdmissionPolicy: { migration: { mode: "TryPreferredFlavors" } } },
  ],
  [
    "AdmissionCheck",
    "must name a ProvisioningRequestConfig",
    { controllerName: "kueue.x-k8s.io/provisioning-request" },
  ],
  ["MultiKueueConfig", "spec.quotaManagement", { clusters: ["a"], quotaManagement: "Automated" }],
  ["MultiKueueCluster", "clusterProfileRef", { clusterSource: { clusterProfileRef: { name: "a" } } }],
  ["MultiKueueCluster", "locationType", { clusterSource: { kubeConfig: { location: "a", locationType: "Path" } } }],
  ["Workload", "spec.preemptionGates", { ...pods({}), preemptionGates: [{ name: "a" }] }],
])("a %s is accepted with a warning about %s", async (kind, message, spec) => {
  expect(await dryRun(kind, spec)).toContain(message);
});

test.each([
  ["ResourceFlavor", { topologyName: "t", nodeLabels: { a: "b" } }],
  ["Topology", { levels: [{ nodeLabel: "rack" }] }],
  ["Workload", pods({ topologyRequest: { preferred: "rack" } })],
])("a %s that concerns topology gets no warning", async (kind, spec) => {
  expect(await dryRun(kind, spec)).toBeFalsy();
});

test("the Configuration is checked when it is written", async () => {
  const write = (source) =>
    dryRunAt("/api/v1/namespaces/kueue-system/configmaps", {
      metadata: { name: KUEUE.configMap },
      data: { [KUEUE.configKey]: source },
    });
  await expect(write("waitForPodsReady: {timeout: soon}")).rejects.toThrow("waitForPodsReady.timeout");
  expect(await write("metrics: {}\nmanageJobsWithoutQueueName: false")).toContain("Berth ignores metrics");
});
