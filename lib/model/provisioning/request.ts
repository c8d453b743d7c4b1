import type { ProvisioningSpec } from "../api/kueue.ts";
import { contentDigestOf } from "../api/meta.ts";
import { KUEUE } from "../api/names.ts";
import { type Container, type PodTemplate, podTemplate } from "../api/pod.ts";
import type { ProvisioningRequest } from "../api/provisioning.ts";
import type { Workload } from "../api/workload.ts";
import type { Job } from "../jobs/job.ts";
import { podSetsOf } from "../jobs/pod-sets.ts";
import { withoutGate } from "../topology/pinning.ts";
import { reservationIdOf } from "../workload/phase.ts";

/** The ProvisioningRequest that one check wants for one reservation. */
export interface WantedRequest {
  readonly name: string;
  readonly spec: ProvisioningRequest["spec"];
  /** By the name of each PodTemplate. */
  readonly templates: ReadonlyMap<string, PodTemplate>;
  /** The pod sets whose pods are to claim it. */
  readonly podSets: readonly string[];
}

const MAX_NAME_PREFIX = 200;

/** An API server does this for a pod, and not for a PodTemplate. */
const withLimitsAsRequests = (container: Container): Container => {
  const { limits, requests } = container.resources ?? {};
  return limits
    ? { ...container, resources: { ...container.resources, requests: { ...limits, ...requests } } }
    : container;
};

function asScheduled(template: PodTemplate): PodTemplate {
  const { spec } = withoutGate(template);
  const [containers, initContainers] = [
    spec.containers.map(withLimitsAsRequests),
    spec.initContainers?.map(withLimitsAsRequests),
  ];
  return { ...template, spec: { ...spec, containers, initContainers } };
}

const asksFor = ({ spec }: PodTemplate, names: readonly string[]): boolean =>
  [...spec.containers, ...(spec.initContainers ?? [])].some(({ resources }) =>
    names.some((name) => resources?.requests?.[name] !== undefined),
  );

function schedulingRequirementsOf({ spec }: PodTemplate) {
  const requests = [spec.containers, spec.initContainers ?? []].map((list) =>
    list.map((each) => each.resources?.requests),
  );
  return [requests, spec.resources, spec.nodeSelector, spec.tolerations, spec.affinity, spec.resourceClaims];
}

/** What two pod sets must share to be asked for as one. */
const MERGED_BY = {
  IdenticalPodTemplates: (template: PodTemplate) => template,
  IdenticalWorkloadSchedulingRequirements: schedulingRequirementsOf,
};

function parametersOf({ object }: Job, config: ProvisioningSpec): Record<string, string> {
  const prefix = KUEUE.provisioningParameter;
  const own = Object.entries(object.metadata.annotations ?? {}).filter(([key]) => key.startsWith(prefix));
  return { ...config.parameters, ...Object.fromEntries(own.map(([key, value]) => [key.slice(prefix.length), value])) };
}

/**
 * Undefined if no pod asks for a managed resource. `admitted` is the job as it is to run, or its copy. A request cannot
 * be changed, so its name follows from what it asks, for which reservation and for which object.
 */
export function wantedRequest(
  admitted: Job,
  workload: Workload,
  check: string,
  config: ProvisioningSpec,
): WantedRequest | undefined {
  const { managedResources = [], podSetMergePolicy: policy, provisioningClassName } = config;
  const needing = podSetsOf(admitted).flatMap(({ name, count: asked, template: written }) => {
    const count = workload.status?.admission?.podSetAssignments.find((each) => each.name === name)?.count ?? asked;
    const template = asScheduled(podTemplate.parse(written));
    return count > 0 && (!managedResources.length || asksFor(template, managedResources))
      ? [{ name, count, template }]
      : [];
  });
  if (!needing.length) return undefined;

  const keyOf = ({ name, template }: (typeof needing)[number]) =>
    policy ? contentDigestOf(MERGED_BY[policy](template)) : name;
  const merged = [...Map.groupBy(needing, keyOf).values()].flatMap((group) =>
    group[0] ? [{ ...group[0], count: group.reduce((sum, { count }) => sum + count, 0) }] : [],
  );
  const parameters = parametersOf(admitted, config);
  const terms = [provisioningClassName, parameters, merged.map(({ name, count }) => [name, count])];
  const digest = contentDigestOf([check, reservationIdOf(workload), admitted.object.metadata.uid, terms]);
  const name = `${workload.metadata.name.slice(0, MAX_NAME_PREFIX).replace(/[.-]+$/, "")}-${digest}`;
  const podSets = merged.map(({ count }, index) => ({ podTemplateRef: { name: `${name}-${index}` }, count }));
  return {
    name,
    spec: { provisioningClassName, parameters, podSets },
    templates: new Map(merged.map(({ template }, index) => [`${name}-${index}`, template])),
    podSets: needing.map((each) => each.name),
  };
}
