import * as z from "zod";
import type { Column, CrdFacts } from "../crd.ts";
import { atomicList, INT32, keyedList, OBJECT_NAME, QUALIFIED_NAME, rules } from "../keywords.ts";
import type { CelRule, Fields } from "../openapi.ts";

export const kueueCrd = (facts: CrdFacts): CrdFacts => ({ olderVersions: ["v1beta1"], ...facts });

export const opaque = z.record(z.string(), z.unknown());

export const CONDITIONS: Fields = { "status.conditions": keyedList(16, ["type"]) };

export const COUNT_COLUMNS: readonly Column[] = [
  { name: "Pending Workloads", type: "integer", jsonPath: ".status.pendingWorkloads" },
  { name: "Admitted Workloads", type: "integer", jsonPath: ".status.admittedWorkloads" },
];

/** Without the spelling webhook, an object in the old spelling is refused. It is never stored and then misread. */
export const needsTranslation = (rule: string, oldField: string, newField: string): CelRule => ({
  rule,
  message: `${oldField} is the v1beta1 spelling, and Berth's webhook did not translate it. Write ${newField}, or deploy the webhooks`,
});

const flavor = "spec.resourceGroups[].flavors[]";

export const QUOTA: Fields = {
  "spec.resourceGroups": { ...atomicList(16), description: "Quota, in groups of resources that share their flavors." },
  "spec.resourceGroups[]": rules({
    rule: "self.flavors.all(flavor, size(flavor.resources) == size(self.coveredResources))",
    message: "each flavor must list exactly the coveredResources",
    fieldPath: ".flavors",
  }),
  "spec.resourceGroups[].coveredResources": { ...atomicList(64), minItems: 1 },
  "spec.resourceGroups[].coveredResources[]": QUALIFIED_NAME,
  "spec.resourceGroups[].flavors": { ...keyedList(64), minItems: 1, description: "Tried in this order." },
  [`${flavor}.name`]: { ...OBJECT_NAME, description: "A ResourceFlavor." },
  [`${flavor}.resources`]: { ...keyedList(64), minItems: 1, description: "In the order of coveredResources." },
  [`${flavor}.resources[].nominalQuota`]: { description: "The amount that it owns." },
  [`${flavor}.resources[].borrowingLimit`]: { description: "The most that it may borrow. Unset is no limit." },
  [`${flavor}.resources[].lendingLimit`]: { description: "The most of its own that it lends. Unset is all." },
  "spec.fairSharing.weight": { description: "Its claim on borrowed quota, relative to its siblings." },
};

const usage = (path: string, description: string): Fields => ({
  [path]: { ...keyedList(64), description },
  [`${path}[].name`]: OBJECT_NAME,
  [`${path}[].resources`]: keyedList(64),
});

export const QUEUE_STATE: Fields = {
  ...CONDITIONS,
  ...usage("status.flavorsReservation", "Quota held by Workloads, admitted or not."),
  ...usage("status.flavorsUsage", "Quota held by admitted Workloads."),
  "spec.stopPolicy": { description: "Hold admits nothing more. HoldAndDrain also evicts what is admitted." },
  "status.pendingWorkloads": INT32,
  "status.reservingWorkloads": INT32,
  "status.admittedWorkloads": INT32,
};

export const EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

export const tolerations = (path: string): Fields => ({
  [path]: atomicList(8),
  [`${path}[]`]: rules(
    {
      rule: "has(self.key) || (has(self.operator) && self.operator == 'Exists')",
      message: "must be Exists when there is no key",
      fieldPath: ".operator",
    },
    {
      rule: "!has(self.tolerationSeconds) || (has(self.effect) && self.effect == 'NoExecute')",
      message: "must be NoExecute when tolerationSeconds is set",
      fieldPath: ".effect",
    },
    {
      rule: "!has(self.value) || !has(self.operator) || self.operator != 'Exists'",
      message: "must be left out when the operator is Exists",
      fieldPath: ".value",
    },
  ),
  [`${path}[].operator`]: { enum: ["Equal", "Exists"] },
  [`${path}[].effect`]: { enum: EFFECTS },
});
