import { expect, test } from "vitest";
import { managerRbac } from "../../lib/deploy/rbac.ts";
import { KEYS_SECRET } from "../../lib/webhooks/path-keys.ts";

test("the webhooks' group reads no Secret but the path keys, and writes nothing", () => {
  const manifests = managerRbac("kueue-system", { carry: true });
  const bound = manifests
    .filter(({ subjects }) => subjects?.some(({ name }) => name === "berth:webhooks"))
    .map(({ roleRef }) => roleRef.name);
  const rules = manifests.flatMap(({ metadata, rules = [] }) => (bound.includes(metadata.name) ? rules : []));
  expect(new Set(rules.flatMap(({ verbs }) => verbs))).toEqual(new Set(["get", "list"]));
  const onSecrets = rules.filter(({ resources }) => resources.includes("secrets"));
  expect(onSecrets).toMatchObject([{ verbs: ["get"], resourceNames: [KEYS_SECRET] }]);
});
