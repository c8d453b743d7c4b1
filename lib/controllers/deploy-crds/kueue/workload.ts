import * as z from "zod";
import { timestamp } from "../../../model/api/meta.ts";
import { workloads } from "../../../model/api/workload.ts";
import { AGE, conditionColumn } from "../crd.ts";
import { atomicList, COUNT, DNS_LABEL, INT32, keyedList, OBJECT_NAME, rules, unchanged } from "../keywords.ts";
import type { Fields } from "../openapi.ts";
import { CONDITIONS, kueueCrd, needsTranslation, tolerations } from "./shared-fields.ts";

const MAX_POD_SETS = 18;
const shortName = z.string().min(1).max(63);

const holds = (object: string, type: string) =>
  `(has(${object}.status) && has(${object}.status.conditions) && ${object}.status.conditions.exists(c, c.type == '${type}' && c.status == 'True'))`;

const wasReserved = holds("oldSelf", "QuotaReserved");
const isReserved = holds("self", "QuotaReserved");

// Each rule tries its cheap, usual case first: all of them run on every status write.
const lifecycle = rules(
  {
    rule: `!has(self.status) || !has(self.status.admission) || size(self.spec.podSets) == size(self.status.admission.podSetAssignments) || !${isReserved}`,
    message: "needs one assignment for each pod set",
    fieldPath: ".status.admission.podSetAssignments",
  },
  {
    rule: `${unchanged("spec.queueName")} || !${wasReserved} || !${isReserved}`,
    message: "cannot change while quota is reserved",
    fieldPath: ".spec.queueName",
  },
  {
    rule: `${unchanged("spec.priorityClassRef")} || !${wasReserved} || [self, oldSelf].all(each, has(each.spec.priorityClassRef) && each.spec.priorityClassRef.kind == 'WorkloadPriorityClass')`,
    message: "while quota is reserved, it can only change from one WorkloadPriorityClass to another",
    fieldPath: ".spec.priorityClassRef",
  },
  {
    rule: `${unchanged("spec.maximumExecutionTimeSeconds")} || !${holds("oldSelf", "Admitted")} || !${holds("self", "Admitted")}`,
    message: "cannot change while the Workload is admitted",
    fieldPath: ".spec.maximumExecutionTimeSeconds",
  },
);

const spec: Fields = {
  spec: rules(
    {
      rule: "!has(self.priorityClassRef) || has(self.priority)",
      message: "is required with a priorityClassRef",
      fieldPath: ".priority",
    },
    needsTranslation(
      "!has(self.priorityClassName) || !has(self.priorityClassSource) || self.priorityClassSource == '' || has(self.priorityClassRef)",
      "priorityClassName",
      "priorityClassRef",
    ),
  ),
  "spec.podSets": { ...keyedList(MAX_POD_SETS), minItems: 1, description: "Groups of identical pods." },
  "spec.podSets[]": rules({
    rule: "!has(self.minCount) || self.minCount <= self.count",
    message: "must not exceed count",
    fieldPath: ".minCount",
  }),
  "spec.podSets[].name": DNS_LABEL,
  "spec.podSets[].template": { description: "A pod template." },
  "spec.podSets[].count": COUNT,
  "spec.podSets[].minCount": { ...INT32, minimum: 1, description: "The fewest pods with which it can run." },
  "spec.podSets[].topologyRequest": { description: "How closely its pods must be placed." },
  "spec.queueName": { ...OBJECT_NAME, description: "Its LocalQueue." },
  "spec.priority": { ...INT32, description: "Higher goes first." },
  "spec.priorityClassRef": rules({
    rule: "(self.group == 'scheduling.k8s.io') == (self.kind == 'PriorityClass')",
    message: "must be PriorityClass for scheduling.k8s.io, and WorkloadPriorityClass for kueue.x-k8s.io",
    fieldPath: ".kind",
  }),
  "spec.priorityClassRef.group": { enum: ["kueue.x-k8s.io", "scheduling.k8s.io"] },
  "spec.priorityClassRef.kind": { enum: ["WorkloadPriorityClass", "PriorityClass"] },
  "spec.priorityClassRef.name": OBJECT_NAME,
  "spec.priorityClassName": z
    .string()
    .meta({ ...OBJECT_NAME, description: "The v1beta1 spelling of priorityClassRef." }),
  "spec.priorityClassSource": z
    .enum(["kueue.x-k8s.io/workloadpriorityclass", "scheduling.k8s.io/priorityclass", ""])
    .describe("The v1beta1 spelling of priorityClassRef's group and kind."),
  "spec.active": { description: "False evicts it and keeps it out of the queue." },
  "spec.maximumExecutionTimeSeconds": { ...INT32, minimum: 1, description: "It is deactivated after running so long." },
  "spec.preemptionGates": z.array(z.object({ name: shortName })).meta(keyedList(8)),
};

const assignment = "status.admission.podSetAssignments[]";
const check = "status.admissionChecks[]";

const status: Fields = {
  ...CONDITIONS,
  status: rules({
    rule: "!has(self.clusterName) || !has(self.nominatedClusterNames) || size(self.nominatedClusterNames) == 0",
    message: "must be empty once clusterName is set",
    fieldPath: ".nominatedClusterNames",
  }),
  "status.admission": { description: "The quota that it holds." },
  "status.admission.clusterQueue": {
    ...OBJECT_NAME,
    ...rules({ rule: "self == oldSelf", message: "cannot change: release the quota first" }),
  },
  "status.admission.podSetAssignments": keyedList(MAX_POD_SETS),
  // An elastic job's count does change, and no rule here can see the annotation that says which those are.
  [assignment]: rules({ rule: unchanged("flavors"), message: "its flavors cannot change: release the quota first" }),
  [`${assignment}.name`]: DNS_LABEL,
  [`${assignment}.count`]: COUNT,
  [`${assignment}.flavors`]: { maxProperties: 1024 },
  [`${assignment}.resourceUsage`]: { description: "For the whole pod set." },
  [`${assignment}.topologyAssignment`]: { description: "The place of each pod, in the order of their ranks." },
  [`${assignment}.delayedTopologyRequest`]: z.enum(["Pending", "Ready"]),
  "status.admissionChecks": keyedList(8),
  [`${check}.name`]: { minLength: 1, maxLength: 316 },
  [`${check}.message`]: { maxLength: 32768 },
  [`${check}.requeueAfterSeconds`]: COUNT,
  [`${check}.retryCount`]: COUNT,
  [`${check}.podSetUpdates`]: atomicList(MAX_POD_SETS),
  [`${check}.podSetUpdates[].name`]: DNS_LABEL,
  ...tolerations(`${check}.podSetUpdates[].tolerations`),
  "status.requeueState.count": COUNT,
  "status.reclaimablePods": { ...keyedList(MAX_POD_SETS), description: "Pods whose quota it no longer needs." },
  "status.reclaimablePods[].name": DNS_LABEL,
  "status.reclaimablePods[].count": COUNT,
  "status.resourceRequests": keyedList(MAX_POD_SETS),
  "status.resourceRequests[].name": DNS_LABEL,
  "status.accumulatedPastExecutionTimeSeconds": INT32,
  "status.accumulatedPastExexcutionTimeSeconds": z.int().describe("A v1beta1 field that Berth does not read or write."),
  "status.schedulingStats.evictions": keyedList(256, ["reason", "underlyingCause"]),
  "status.schedulingStats.evictions[].reason": { maxLength: 316 },
  "status.schedulingStats.evictions[].underlyingCause": { maxLength: 316 },
  "status.schedulingStats.evictions[].count": COUNT,
  "status.nominatedClusterNames": { ...atomicList(20), description: "The workers to try, best first." },
  "status.nominatedClusterNames[]": { maxLength: 256 },
  "status.clusterName": {
    maxLength: 256,
    description: "The worker that runs it.",
    ...rules({ rule: "self == oldSelf", message: "can be cleared, but not changed" }),
  },
  "status.preemptionGates": z
    .array(z.object({ name: shortName, position: z.enum(["Closed", "Open"]), lastTransitionTime: timestamp }))
    .meta(keyedList(8)),
  "status.unhealthyNodes": {
    ...keyedList(8),
    description: "Assigned nodes that have failed, until they are replaced.",
  },
  "status.unhealthyNodes[].name": { maxLength: 63 },
};

export const workloadCrd = kueueCrd({
  resource: workloads,
  description: "A job's request for quota, and its progress through admission.",
  shortNames: ["kwl", "kueueworkload", "kueueworkloads"],
  columns: [
    { name: "Queue", type: "string", jsonPath: ".spec.queueName" },
    { name: "Reserved in", type: "string", jsonPath: ".status.admission.clusterQueue" },
    conditionColumn("Admitted"),
    conditionColumn("Finished"),
    { name: "Cluster", type: "string", jsonPath: ".status.clusterName" },
    AGE,
  ],
  selectableFields: [".status.admission.clusterQueue"],
  fields: { "": lifecycle, ...spec, ...status },
});
