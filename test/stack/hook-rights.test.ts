import { expect, test } from "vitest";
import { managerRbac, workerRbac } from "../../lib/controllers/deploy-crds/rbac.ts";
import {
  inPlaceHookRegistrations,
  managerHookRegistrations,
  workerHookRegistrations,
} from "../../lib/model/webhooks/change-hook.ts";

const owner = { origin: "multikueue", managerUid: "uid", cluster: "worker" };

const kindsIn = (rules) =>
  rules.flatMap(({ apiGroups, resources }) =>
    apiGroups.flatMap((group) => resources.map((each) => `${each.split("/")[0]}.${group}`)),
  );

// A handler reads the object that a hook names, to wait for the write.
test.each([
  ["the manager", managerHookRegistrations("kueue-system"), managerRbac("kueue-system")],
  ["a worker", workerHookRegistrations(owner), workerRbac("berth")],
  ["a worker that queues in place", inPlaceHookRegistrations(owner), workerRbac("berth", { inPlace: true })],
])("on %s, Berth may get every kind that a change hook reports", (_, hooks, manifests) => {
  const bound = manifests
    .filter(({ subjects }) => subjects?.some(({ name }) => name === "berth:runtime"))
    .map(({ roleRef }) => roleRef.name);
  const rules = manifests.flatMap(({ metadata, rules = [] }) => (bound.includes(metadata.name) ? rules : []));
  const readable = kindsIn(rules.filter(({ verbs, resourceNames }) => verbs.includes("get") && !resourceNames));
  const reported = kindsIn(hooks.flatMap((hook) => hook.rules));
  expect(reported).toContain("jobs.batch");
  expect(reported.filter((kind) => !readable.includes(kind))).toEqual([]);
});
