import * as z from "zod";
import { clusterQueues, cohorts, localQueues } from "../../../model/api/kueue.ts";
import { AGE, conditionColumn } from "../crd.ts";
import { ATOMIC_MAP, IMMUTABLE, INT32, keyedList, OBJECT_NAME, rules, setList } from "../keywords.ts";
import { COUNT_COLUMNS, kueueCrd, needsTranslation, opaque, QUEUE_STATE, QUOTA } from "./shared-fields.ts";

const checks = "spec.admissionChecksStrategy.admissionChecks";
const unused = opaque.describe("A v1beta1 field that Berth does not write.");

export const clusterQueueCrd = kueueCrd({
  resource: clusterQueues,
  description: "A pool of quota, with the rules by which Workloads get it.",
  shortNames: ["cq"],
  columns: [
    { name: "Cohort", type: "string", jsonPath: ".spec.cohortName" },
    { name: "Strategy", type: "string", jsonPath: ".spec.queueingStrategy", priority: 1 },
    ...COUNT_COLUMNS,
    conditionColumn("Active"),
  ],
  fields: {
    ...QUOTA,
    ...QUEUE_STATE,
    spec: rules(
      needsTranslation("!has(self.cohort) || has(self.cohortName)", "cohort", "cohortName"),
      needsTranslation(
        "!has(self.admissionChecks) || size(self.admissionChecks) == 0 || has(self.admissionChecksStrategy)",
        "admissionChecks",
        "admissionChecksStrategy",
      ),
      {
        rule: "has(self.cohortName) || !has(self.resourceGroups) || self.resourceGroups.all(group, group.flavors.all(flavor, flavor.resources.all(quota, !has(quota.borrowingLimit))))",
        message: "a borrowingLimit needs a cohort to borrow from: set spec.cohortName",
        fieldPath: ".resourceGroups",
      },
    ),
    "spec.cohortName": { ...OBJECT_NAME, description: "The Cohort in which it lends and borrows." },
    "spec.cohort": z.string().meta({ ...OBJECT_NAME, description: "The v1beta1 spelling of cohortName." }),
    "spec.queueingStrategy": { description: "StrictFIFO lets nothing pass a Workload that does not fit." },
    "spec.namespaceSelector": { ...ATOMIC_MAP, description: "Who may use it. Unset is nobody, {} is everybody." },
    "spec.flavorFungibility": {
      description: "Whether to settle for a flavor that needs borrowing or preemption.",
      ...rules(
        {
          rule: "!has(self.preference) || (self.whenCanBorrow == 'TryNextFlavor' && self.whenCanPreempt == 'TryNextFlavor')",
          message: "needs both whenCanBorrow and whenCanPreempt to be TryNextFlavor",
          fieldPath: ".preference",
        },
        needsTranslation(
          "self.whenCanBorrow != 'Borrow' && self.whenCanPreempt != 'Preempt'",
          "Borrow or Preempt",
          "MayStopSearch",
        ),
      ),
    },
    "spec.flavorFungibility.whenCanBorrow": { enum: ["MayStopSearch", "TryNextFlavor", "Borrow"] },
    "spec.flavorFungibility.whenCanPreempt": { enum: ["MayStopSearch", "TryNextFlavor", "Preempt"] },
    "spec.preemption": {
      description: "Whom a waiting Workload may evict.",
      ...rules({
        rule: "self.reclaimWithinCohort != 'Never' || self.borrowWithinCohort.policy == 'Never'",
        message: "must be Never while reclaimWithinCohort is Never",
        fieldPath: ".borrowWithinCohort.policy",
      }),
    },
    "spec.preemption.borrowWithinCohort.maxPriorityThreshold": INT32,
    [checks]: { ...keyedList(64), minItems: 1, description: "Checks to pass after quota is reserved." },
    [`${checks}[].name`]: { minLength: 1, maxLength: 316 },
    [`${checks}[].onFlavors`]: { ...setList(64), description: "Unset is every flavor." },
    [`${checks}[].onFlavors[]`]: OBJECT_NAME,
    "spec.admissionChecks": z
      .array(z.string().max(316))
      .max(64)
      .describe("The v1beta1 spelling of admissionChecksStrategy."),
    "spec.admissionScope": { description: "Admission fair sharing is not supported." },
    "spec.admissionScope.admissionMode": { enum: ["UsageBasedAdmissionFairSharing", "NoAdmissionFairSharing"] },
    "spec.concurrentAdmissionPolicy": z
      .object({
        migration: z.object({
          mode: z.enum(["TryPreferredFlavors", "RetainFirstAdmission"]),
          constraints: z.object({ lastAcceptableFlavorName: z.string().meta(OBJECT_NAME).optional() }).optional(),
        }),
      })
      .describe("Not supported."),
    "status.fairSharing.admissionFairSharingStatus": unused,
    "status.pendingWorkloadsStatus": unused,
  },
});

export const cohortCrd = kueueCrd({
  resource: cohorts,
  description: "A node in a tree of ClusterQueues that lend each other quota.",
  shortNames: ["co"],
  columns: [{ name: "Parent", type: "string", jsonPath: ".spec.parentName" }, AGE],
  fields: {
    ...QUOTA,
    "spec.parentName": { ...OBJECT_NAME, description: "The Cohort above it. Unset makes it a root." },
    "status.fairSharing.admissionFairSharingStatus": unused,
  },
});

export const localQueueCrd = kueueCrd({
  resource: localQueues,
  description: "A namespace's way into a ClusterQueue. Jobs name it in the label kueue.x-k8s.io/queue-name.",
  shortNames: ["queue", "queues", "lq"],
  columns: [{ name: "ClusterQueue", type: "string", jsonPath: ".spec.clusterQueue" }, ...COUNT_COLUMNS],
  fields: {
    ...QUEUE_STATE,
    "spec.clusterQueue": { ...OBJECT_NAME, ...IMMUTABLE, description: "The ClusterQueue whose quota its jobs use." },
    "spec.fairSharing": { description: "Under admission fair sharing, its past use is divided by this weight." },
    "status.flavorUsage": z.array(opaque).describe("A v1beta1 field. Berth writes flavorsUsage."),
    "status.flavors": z.array(opaque).describe("A v1beta1 field that Berth does not write."),
  },
});
