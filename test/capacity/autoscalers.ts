import { nodeClaims, nodePools } from "../../lib/model/api/autoscalers.ts";
import { NODE_LABEL } from "../../lib/model/api/capacity.ts";
import { nodes } from "../../lib/model/api/core.ts";
import { toTimestamp } from "../../lib/model/api/meta.ts";

// Objects as Karpenter's published schemas shape them.

export const GPU = "nvidia.com/gpu";
export const NOW = Date.parse("2026-01-01T12:00:00Z");
export const ago = (seconds) => toTimestamp(NOW - seconds * 1000);
export const is = (type, status = "True", more = {}) => ({ type, status, reason: type, ...more });

export const aNodePool = (name, { template, labels, status, ...spec } = {}) =>
  nodePools.schema.parse({
    metadata: { name },
    spec: {
      template: {
        metadata: { labels },
        spec: { nodeClassRef: { group: "karpenter.k8s.aws", kind: "EC2NodeClass", name: "default" }, ...template },
      },
      ...spec,
    },
    status: { conditions: [is("Ready")], ...status },
  });

export const G5 = { [NODE_LABEL.instanceType]: "g5.xlarge", [NODE_LABEL.capacityType]: "spot" };

export const aClaim = (name, conditions, age = 10) =>
  nodeClaims.schema.parse({
    metadata: { name, creationTimestamp: ago(age), labels: { [NODE_LABEL.nodePool]: "gpu", ...G5 } },
    status: { nodeName: name, capacity: { cpu: 4, [GPU]: 1 }, allocatable: { cpu: "3920m", [GPU]: 1 }, conditions },
  });

export const aNode = (name, labels, { taints, allocatable = { cpu: "3900m", [GPU]: 1 } } = {}) =>
  nodes.schema.parse({
    metadata: { name, creationTimestamp: ago(600), labels: { "kubernetes.io/hostname": name, ...labels } },
    spec: { taints },
    status: { capacity: { ...allocatable, cpu: 4 }, allocatable, conditions: [is("Ready")] },
  });
