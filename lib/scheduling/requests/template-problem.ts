import type { PodSpec, PodTemplate } from "../../model/api/pod.ts";
import { QuantityError, toNanos } from "../../model/api/quantity.ts";
import type { PodSet } from "../../model/api/workload.ts";
import type { ResourceList } from "./exact.ts";

const TOPOLOGY_FIELDS = ["required", "podSetSliceRequiredTopology", "podsetSliceRequiredTopologyConstraints"];
const TOPOLOGY_ANNOTATIONS = [
  "kueue.x-k8s.io/podset-required-topology",
  "kueue.x-k8s.io/podset-slice-required-topology",
  "kueue.x-k8s.io/podset-slice-required-topology-constraints",
];

function listProblem(list: ResourceList | undefined): string | undefined {
  for (const [resource, value] of Object.entries(list ?? {})) {
    const nanos = toNanos(value);
    if (nanos === undefined) return `for ${resource}, ${new QuantityError(value).message}`;
    if (nanos < 0n) return `the amount of ${resource} is negative (${value}). Ask for zero or more.`;
    if (resource === "pods") return "it requests the resource pods, which is counted for it. Remove that request.";
  }
  return undefined;
}

function amountProblem(spec: PodSpec): string | undefined {
  for (const { resources } of [...(spec.initContainers ?? []), ...spec.containers, spec]) {
    const problem = listProblem(resources?.requests) ?? listProblem(resources?.limits);
    if (problem) return problem;
  }
  return listProblem(spec.overhead);
}

const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));

function unsupportedFeature({ topologyRequest }: PodSet, { metadata, spec }: PodTemplate): string | undefined {
  if (spec.resourceClaims?.length) {
    return "it has resourceClaims, and Berth cannot charge quota for dynamic resource allocation. Request the devices as extended resources, such as nvidia.com/gpu.";
  }
  const field = TOPOLOGY_FIELDS.find((name) => isSet(topologyRequest?.[name]));
  const source =
    TOPOLOGY_ANNOTATIONS.find((name) => metadata?.annotations?.[name]) ?? (field && `topologyRequest.${field}`);
  return (
    source && `it sets ${source}, and Berth has no topology-aware scheduling. Remove it, or use pod affinity instead.`
  );
}

/** What is wrong with a template as it was written. */
export const templateProblem = (podSet: PodSet, template: PodTemplate): string | undefined =>
  amountProblem(template.spec) ?? unsupportedFeature(podSet, template);
