import { resourceFlavors, topologies, workloadPriorityClasses } from "../../../model/api/kueue.ts";
import { ATOMIC_MAP, atomicList, INT32, OBJECT_NAME, QUALIFIED_NAME, rules, unchanged } from "../keywords.ts";
import { EFFECTS, kueueCrd, tolerations } from "./shared-fields.ts";

export const resourceFlavorCrd = kueueCrd({
  resource: resourceFlavors,
  description: "A kind of node, to which quota refers.",
  shortNames: ["flavor", "flavors", "rf"],
  fields: {
    spec: rules(
      {
        rule: "!has(self.topologyName) || (has(self.nodeLabels) && size(self.nodeLabels) > 0)",
        message: "needs at least one label when topologyName is set",
        fieldPath: ".nodeLabels",
      },
      ...["nodeLabels", "tolerations", "topologyName"].map((field) => ({
        rule: `!has(oldSelf.topologyName) || ${unchanged(field)}`,
        message: "is immutable once topologyName is set",
        fieldPath: `.${field}`,
      })),
    ),
    "spec.nodeLabels": { ...ATOMIC_MAP, maxProperties: 8, description: "Added to the node selector of its pods." },
    "spec.nodeTaints": { ...atomicList(8), description: "A pod must tolerate these to get this flavor." },
    "spec.nodeTaints[].effect": { enum: EFFECTS },
    "spec.nodeTaints[].timeAdded": { format: "date-time" },
    ...tolerations("spec.tolerations"),
    "spec.topologyName": { ...OBJECT_NAME, description: "The Topology by which its pods are given nodes." },
  },
});

export const topologyCrd = kueueCrd({
  resource: topologies,
  description: "The node labels that name the levels of a network, such as block, rack and host.",
  shortNames: ["topo"],
  fields: {
    "spec.levels": {
      ...atomicList(16),
      minItems: 1,
      ...rules(
        { rule: "self == oldSelf", message: "is immutable" },
        { rule: "self.all(level, self.exists_one(other, other == level))", message: "names a level twice" },
        {
          rule: "self.all(level, level.nodeLabel != 'kubernetes.io/hostname' || level == self[size(self) - 1])",
          message: "kubernetes.io/hostname can only be the last level",
        },
      ),
    },
    "spec.levels[].nodeLabel": QUALIFIED_NAME,
  },
});

export const workloadPriorityClassCrd = kueueCrd({
  resource: workloadPriorityClasses,
  description: "A priority for queueing and preemption that leaves pod priority alone.",
  shortNames: ["wpc"],
  columns: [{ name: "Value", type: "integer", jsonPath: ".value" }],
  fields: { value: { ...INT32, description: "Higher goes first." }, description: { maxLength: 2048 } },
});
