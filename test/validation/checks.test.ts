import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { handler as mutateSpelling } from "../../functions/mutate-spelling.ts";
import { handler as validate } from "../../functions/validate.ts";
import { respell } from "../../lib/controllers/mutate-spelling/respell.ts";
import { findingsFor } from "../../lib/controllers/validate/findings.ts";

const group = (flavors, resources = ["cpu"], listed = resources) => ({
  coveredResources: resources,
  flavors: flavors.map((name) => ({ name, resources: listed.map((name) => ({ name, nominalQuota: 1 })) })),
});
const names = (prefix, count) => Array.from({ length: count }, (_, at) => `${prefix}${at}`);
const selecting = (term) => ({ namespaceSelector: { matchExpressions: [{ key: "a", ...term }] } });
const onFlavor = (name, flavors = ["f"]) => ({
  resourceGroups: [group(flavors)],
  admissionChecksStrategy: { admissionChecks: [{ name: "c", onFlavors: [name] }] },
});
const object = (spec) => ({ metadata: {}, spec });
const fieldsAtFault = (kind, spec, before?) =>
  findingsFor(kind, object(spec), before && object(before)).problems.map((line) => line.split(": ")[0]);

test.each([
  ["ClusterQueue", "spec.resourceGroups[1].flavors[0].name", { resourceGroups: [group(["f"]), group(["f"], ["gpu"])] }],
  [
    "ClusterQueue",
    "spec.resourceGroups[0].flavors[0].resources[0].name",
    { resourceGroups: [group(["f"], ["a"], ["b"])] },
  ],
  [
    "ClusterQueue",
    "spec.resourceGroups[0].flavors[0].resources",
    { resourceGroups: [group(["f"], ["a", "b"], ["a"])] },
  ],
  ["ClusterQueue", "spec.resourceGroups[0].coveredResources[0]", { resourceGroups: [group(["f"], ["a/b/c"])] }],
  ["ClusterQueue", "spec.resourceGroups[0]", { resourceGroups: [group(names("f", 27), names("r", 19))] }],
  ["ClusterQueue", "spec.resourceGroups", { resourceGroups: names("r", 5).map((r) => group(names(`${r}f`, 52), [r])) }],
  ["ClusterQueue", "spec.namespaceSelector.matchExpressions[0].values", selecting({ operator: "In" })],
  ["ClusterQueue", "spec.namespaceSelector.matchExpressions[0].operator", selecting({ operator: "Gt", values: ["1"] })],
  ["ClusterQueue", "spec.admissionChecksStrategy.admissionChecks[0].onFlavors[0]", onFlavor("g")],
  ["ClusterQueue", "spec.fairSharing.weight", { fairSharing: { weight: "1n" } }],
  ["ClusterQueue", "spec.queueingStrategy", { queueingStrategy: "LIFO" }],
  ["Cohort", "spec.fairSharing.weight", { fairSharing: { weight: -1 } }],
  [
    "ResourceFlavor",
    "spec.nodeTaints[1]",
    { nodeTaints: ["a", "b"].map((value) => ({ key: "k", value, effect: "NoSchedule" })) },
  ],
  ["ResourceFlavor", "spec.tolerations[0].key", { tolerations: [{ key: "-k" }] }],
])("a %s is faulted at %s alone", (kind, field, spec) => {
  expect(fieldsAtFault(kind, spec)).toEqual([field]);
});

test("a stored check on an unknown flavor blocks no edit until the flavors change", () => {
  expect(fieldsAtFault("ClusterQueue", onFlavor("g"), onFlavor("g"))).toEqual([]);
  expect(fieldsAtFault("ClusterQueue", onFlavor("g", ["h"]), onFlavor("g"))).toHaveLength(1);
});

const checks = (...admissionChecks) => ({ admissionChecksStrategy: { admissionChecks } });
const both = { admissionChecks: ["a"], ...checks({ name: "a" }) };
const byClass = (name) => ({ priorityClassRef: { group: "kueue.x-k8s.io", kind: "WorkloadPriorityClass", name } });
const low = {
  ...byClass("low"),
  priorityClassName: "low",
  priorityClassSource: "kueue.x-k8s.io/workloadpriorityclass",
};

test.each([
  { title: "v1beta2 alone gains nothing", spec: { cohortName: "a" }, changes: {} },
  { title: "an empty list of checks is none", spec: { admissionChecks: [] }, changes: {} },
  { title: "spellings that agree stand", spec: both, changes: {} },
  {
    title: "what v1beta1 cannot say takes its field out",
    before: both,
    spec: { ...both, ...checks({ name: "a", onFlavors: ["f"] }) },
    changes: { admissionChecks: undefined },
  },
  { title: "a name without a source is no class", kind: "Workload", spec: { priorityClassName: "a" }, changes: {} },
  {
    title: "a new class reaches the older name",
    kind: "Workload",
    before: low,
    spec: { ...low, ...byClass("high") },
    changes: { priorityClassName: "high" },
  },
  { title: "a spec of the wrong type is left to the schema", spec: "text", changes: {} },
])("$title", ({ kind = "ClusterQueue", spec, before, changes }) => {
  expect(respell(kind, object(spec), before && object(before))).toStrictEqual({ kind: "consistent", changes });
});

test("two edits that disagree are refused", () => {
  const outcome = respell("ClusterQueue", object({ admissionChecks: ["b"], ...checks({ name: "c" }) }), object(both));
  expect(outcome).toMatchObject({ kind: "contradictory", message: expect.stringContaining("spec.admissionChecks") });
});

async function replay(handler, name) {
  const event = JSON.parse(readFileSync(new URL(`../../events/${name}.json`, import.meta.url), "utf8"));
  return JSON.parse((await handler(event, { getRemainingTimeInMillis: () => 10_000 })).body).response;
}

test("the sample events get their answers", async () => {
  const { patch } = await replay(mutateSpelling, "mutate-spelling");
  expect(JSON.parse(atob(patch))).toEqual([{ op: "add", path: "/spec/cohortName", value: "research" }]);
  expect((await replay(validate, "validate")).status.message).toContain("lendingLimit: needs spec.cohortName");
});
