import * as z from "zod";
import { apiGroup, objectMeta as metadata, timestamp } from "./meta.ts";
import { quantity, resourceList } from "./quantity.ts";

const vpaKind = apiGroup("autoscaling.k8s.io", "v1");

const onlyWith = (field: string, type: string) => ({
  rule: `(self.type == '${type}') == has(self.${field})`,
  message: `must be set when type is ${type}, and only then`,
  fieldPath: `.${field}`,
});

const cpuBoost = z
  .object({
    type: z.enum(["Factor", "Quantity"]),
    factor: z.int32().optional().describe("Multiplies the request."),
    quantity: quantity.optional().describe("Is added to the request."),
    durationSeconds: z.int32().optional().describe("How long the boost lasts once the pod is ready."),
  })
  .meta({ "x-kubernetes-validations": [onlyWith("factor", "Factor"), onlyWith("quantity", "Quantity")] });

const startupBoost = z.object({ cpu: cpuBoost.optional() }).describe("More resources while a pod starts.");

const evictionRequirement = z.object({
  resources: z.array(z.string()),
  changeRequirement: z.enum(["TargetHigherThanRequests", "TargetLowerThanRequests"]),
});

const updatePolicy = z.object({
  updateMode: z.enum(["Off", "Initial", "Recreate", "InPlaceOrRecreate", "InPlace", "Auto"]).optional(),
  minReplicas: z.int32().optional().describe("No pod is evicted while fewer are alive."),
  evictAfterOOMSeconds: z.int32().min(1).optional().describe("Evict a pod that runs out of memory this soon."),
  evictionRequirements: z.array(evictionRequirement).optional().describe("All must hold before an eviction."),
});

const containerPolicy = z.object({
  containerName: z.string().optional().describe("`*` stands for every container without a policy of its own."),
  mode: z.enum(["Auto", "Off"]).optional(),
  minAllowed: resourceList.optional(),
  maxAllowed: resourceList.optional(),
  controlledResources: z.array(z.string()).optional(),
  controlledValues: z.enum(["RequestsAndLimits", "RequestsOnly"]).optional(),
  oomBumpUpRatio: quantity.optional(),
  oomMinBumpUp: quantity.optional(),
  memoryAggregationIntervalSeconds: z.int32().min(1).optional(),
  memoryAggregationIntervalCount: z.int().min(1).optional(),
  startupBoost: startupBoost.optional(),
});

const spec = z.object({
  targetRef: z
    .object({ apiVersion: z.string().optional(), kind: z.string(), name: z.string() })
    .meta({ description: "The controller whose pods are resized.", "x-kubernetes-map-type": "atomic" }),
  recommenders: z.array(z.object({ name: z.string() })).optional(),
  startupBoost: startupBoost.optional(),
  updatePolicy: updatePolicy.optional().describe("How recommendations reach pods."),
  resourcePolicy: z.object({ containerPolicies: z.array(containerPolicy).optional() }).optional(),
});

const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  lastTransitionTime: timestamp.optional(),
  observedGeneration: z.int().min(0).optional(),
});

const recommendation = z.object({
  containerName: z.string().optional(),
  target: resourceList,
  lowerBound: resourceList.optional(),
  upperBound: resourceList.optional(),
  uncappedTarget: resourceList.optional().describe("The target before the resource policy is applied."),
});

const status = z.object({
  observedGeneration: z.int().min(0).optional(),
  conditions: z.array(condition).optional(),
  recommendation: z.object({ containerRecommendations: z.array(recommendation).optional() }).optional(),
});

export const verticalPodAutoscalers = vpaKind(
  "VerticalPodAutoscaler",
  "verticalpodautoscalers",
  "Namespaced",
  z.object({ metadata, spec, status: status.optional() }),
);

const histogram = z.object({
  referenceTimestamp: timestamp.nullish(),
  totalWeight: z.number().optional(),
  bucketWeights: z.record(z.string(), z.unknown()).optional().describe("From bucket index to weight."),
});

const checkpointStatus = z.object({
  version: z.string().optional().describe("The format of the histograms."),
  lastUpdateTime: timestamp.nullish(),
  firstSampleStart: timestamp.nullish(),
  lastSampleStart: timestamp.nullish(),
  totalSamplesCount: z.int().optional(),
  cpuHistogram: histogram.optional(),
  memoryHistogram: histogram.optional(),
});

const checkpointSpec = z.object({ vpaObjectName: z.string().optional(), containerName: z.string().optional() });

export const verticalPodAutoscalerCheckpoints = vpaKind(
  "VerticalPodAutoscalerCheckpoint",
  "verticalpodautoscalercheckpoints",
  "Namespaced",
  z.object({ metadata, spec: checkpointSpec.optional(), status: checkpointStatus.optional() }),
);
