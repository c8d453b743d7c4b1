import { verticalPodAutoscalers } from "../../model/api/vpa/autoscaler.ts";
import { verticalPodAutoscalerCheckpoints } from "../../model/api/vpa/checkpoint.ts";
import { AGE, type CrdFacts, conditionColumn } from "./crd.ts";

const common = {
  // The API server demands this annotation of every CRD in a group under k8s.io.
  annotations: { "api-approved.kubernetes.io": "https://github.com/kubernetes/kubernetes/pull/63797" },
  retiredVersions: ["v1beta2"],
};

const TARGET = ".status.recommendation.containerRecommendations[0].target";

export const VPA_CRDS: readonly CrdFacts[] = [
  {
    ...common,
    resource: verticalPodAutoscalers,
    description: "Sets the resource requests of a controller's pods from their past use.",
    shortNames: ["vpa"],
    columns: [
      { name: "Mode", type: "string", jsonPath: ".spec.updatePolicy.updateMode" },
      { name: "CPU", type: "string", jsonPath: `${TARGET}.cpu` },
      { name: "Mem", type: "string", jsonPath: `${TARGET}.memory` },
      conditionColumn("RecommendationProvided", "Provided"),
      AGE,
      { name: "MinReplicas", type: "integer", jsonPath: ".spec.updatePolicy.minReplicas", priority: 1 },
      { name: "OOMSeconds", type: "integer", jsonPath: ".spec.updatePolicy.evictAfterOOMSeconds", priority: 1 },
    ],
  },
  {
    ...common,
    resource: verticalPodAutoscalerCheckpoints,
    description: "One container's history of use, from which a recommender carries on after a restart.",
    shortNames: ["vpacheckpoint"],
    statusSubresource: false,
  },
];
