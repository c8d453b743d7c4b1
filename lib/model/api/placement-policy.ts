import * as z from "zod";
import { berthKind } from "./berth.ts";
import { objectMeta as metadata, stringMap } from "./meta.ts";

const rules = (...pairs: (readonly [rule: string, message: string])[]) => ({
  "x-kubernetes-validations": pairs.map(([rule, message]) => ({ rule, message })),
});

const name = z.string().min(1).max(253);
const labelKey = z.string().max(317);

const labelRequirement = z
  .object({
    key: labelKey.min(1),
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
    values: z.array(z.string()).optional(),
  })
  .meta(
    rules([
      "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      "In and NotIn need values; Exists and DoesNotExist take none",
    ]),
  );

const labelSelector = z
  .object({ matchLabels: stringMap.optional(), matchExpressions: z.array(labelRequirement).max(100).optional() })
  .describe("Matches the labels of a MultiKueueCluster and its WorkerCluster.");

const propertyRequirement = z.object({
  name: labelKey.min(1).describe("A property of the cluster. One that lacks it fails the term."),
  operator: z.enum(["Gt", "Ge", "Eq", "Ne", "Lt", "Le"]),
  values: z
    .array(
      z
        .string()
        .max(64)
        .meta({ pattern: "^[+-]?([0-9]+(\\.[0-9]*)?|\\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$" }),
    )
    .min(1)
    .max(1)
    .describe("Exactly one quantity."),
});
export type PropertyRequirement = z.infer<typeof propertyRequirement>;

// Both kinds of term have both fields, so that the wrong one is refused instead of being dropped in silence.
const clusterTerm = z.object({
  labelSelector: labelSelector.optional(),
  propertySelector: z
    .object({ matchExpressions: z.array(propertyRequirement).max(100) })
    .optional()
    .describe("In a required term: comparisons that must all hold."),
  propertySorter: z
    .object({ name: labelKey.min(1), sortOrder: z.enum(["Ascending", "Descending"]) })
    .optional()
    .describe("In a preferred term: scales the weight by where the property lies between the lowest and the highest."),
});
export type ClusterTerm = z.infer<typeof clusterTerm>;

const preferredTerm = z.object({
  weight: z.int().min(-100).max(100).describe("Added to the score of a cluster that matches."),
  preference: clusterTerm.meta(rules(["!has(self.propertySelector)", "a preferred term takes no propertySelector"])),
});
export type PreferredTerm = z.infer<typeof preferredTerm>;

const clusterAffinity = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: z
    .object({
      clusterSelectorTerms: z
        .array(clusterTerm.meta(rules(["!has(self.propertySorter)", "a required term takes no propertySorter"])))
        .max(10),
    })
    .optional()
    .describe("A cluster must match one of these terms."),
  preferredDuringSchedulingIgnoredDuringExecution: z
    .array(preferredTerm)
    .max(100)
    .optional()
    .describe("With PickN: clusters rank by the sum of these weights."),
});

const spreadConstraint = z.object({
  topologyKey: labelKey.min(1).describe("The cluster label whose values are the domains."),
  maxSkew: z.int().min(1).default(1).describe("How many jobs a domain may be ahead of the emptiest."),
  whenUnsatisfiable: z.enum(["DoNotSchedule", "ScheduleAnyway"]).default("DoNotSchedule"),
});
export type SpreadConstraint = z.infer<typeof spreadConstraint>;

const clusterToleration = z
  .object({
    key: labelKey.optional(),
    operator: z.enum(["Equal", "Exists"]).default("Equal"),
    value: z.string().max(63).optional(),
    effect: z.enum(["NoSchedule"]).optional(),
  })
  .meta(
    rules(
      ["self.operator != 'Exists' || !has(self.value) || size(self.value) == 0", "Exists takes no value"],
      ["self.operator != 'Equal' || (has(self.key) && size(self.key) > 0)", "Equal needs a key"],
    ),
  );

const PREFERRED = "self.affinity.clusterAffinity.preferredDuringSchedulingIgnoredDuringExecution";

const placementPolicySpec = z
  .object({
    placementType: z
      .enum(["PickAll", "PickN", "PickFixed"])
      .default("PickAll")
      .describe("Which clusters become a job's ranked candidates. It runs on one of them."),
    clusterNames: z
      .array(name)
      .max(100)
      .optional()
      .meta({ description: "With PickFixed: the only candidates.", "x-kubernetes-list-type": "set" }),
    numberOfClusters: z.int().min(0).optional().describe("With PickN: how many candidates. At most 20 are used."),
    affinity: z.object({ clusterAffinity: clusterAffinity.optional() }).optional(),
    topologySpreadConstraints: z
      .array(spreadConstraint)
      .max(100)
      .optional()
      .describe("With PickN: spread a ClusterQueue's jobs over domains."),
    tolerations: z
      .array(clusterToleration)
      .max(100)
      .optional()
      .meta({
        description: "The WorkerCluster taints to tolerate. They count only in the policy of a ClusterQueue.",
        ...rules(["self.all(a, self.exists_one(b, a == b))", "tolerations must be unique"]),
      }),
    profileName: name.optional().describe("The SchedulingProfile to use instead of `default`."),
  })
  .meta(
    rules(
      [
        "(self.placementType == 'PickFixed') == (has(self.clusterNames) && size(self.clusterNames) > 0)",
        "PickFixed needs clusterNames, and no other placementType takes them",
      ],
      [
        "(self.placementType == 'PickN') == has(self.numberOfClusters)",
        "PickN needs numberOfClusters, and no other placementType takes it",
      ],
      [
        "self.placementType != 'PickFixed' || (!has(self.affinity) && !has(self.tolerations))",
        "PickFixed takes no affinity and no tolerations",
      ],
      [
        "self.placementType == 'PickN' || !has(self.topologySpreadConstraints) || size(self.topologySpreadConstraints) == 0",
        "topologySpreadConstraints need placementType PickN",
      ],
      [
        `self.placementType == 'PickN' || !has(self.affinity) || !has(self.affinity.clusterAffinity) || !has(${PREFERRED}) || size(${PREFERRED}) == 0`,
        "preferred terms need placementType PickN",
      ],
    ),
  );

const placementPolicy = z.object({ metadata, spec: placementPolicySpec.prefault({}) });
export type PlacementPolicy = z.infer<typeof placementPolicy>;

export const placementPolicies = berthKind("PlacementPolicy", "placementpolicies", "Cluster", placementPolicy);
