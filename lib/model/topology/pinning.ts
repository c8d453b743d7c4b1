import { KUEUE } from "../api/names.ts";
import type { NodeSelectorTerm, PodTemplate } from "../api/pod.ts";
import { gatedBy, hasGate, ungatedOf } from "../api/pod.ts";
import type { Labels } from "../api/selector.ts";
import { withValueAt } from "../jobs/field-path.ts";
import type { TopologyAssignment } from "./assignment.ts";
import { TOPOLOGY_ANNOTATION } from "./request.ts";

// What a pod template gets so that its pods go where their assignment says. The names are Kueue's, so either of the two
// can place the pods of a job that the other started.

export const TOPOLOGY_GATE = "kueue.x-k8s.io/topology";

/**
 * `Gate` holds each pod until Berth has given it its place. `Affinity` needs no right to patch pods: it keeps them on
 * the assigned nodes, but sets neither their order nor how many go to each.
 */
export type Pinning = "Gate" | "Affinity";

export const isGated = (pod: PodTemplate): boolean => hasGate(pod, TOPOLOGY_GATE);

export const withoutGate = <T extends PodTemplate>(pod: T): T => ungatedOf(pod, TOPOLOGY_GATE);

/** Whose assignment the pod follows, if any. */
export function pinOf({ metadata }: PodTemplate): { workload: string; podSet: string } | undefined {
  const [workload, podSet] = [metadata?.annotations?.[KUEUE.workload], metadata?.labels?.[KUEUE.podSet]];
  return workload && podSet ? { workload, podSet } : undefined;
}

const REQUIRED_TERMS = ["spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"];

/** Terms are alternatives, so each of the template's own is narrowed by each of the assignment's. */
function withAffinity(template: PodTemplate, { levels, domains }: TopologyAssignment): PodTemplate {
  const siblings = Map.groupBy(domains, ({ values }) => values.slice(0, -1).join("/"));
  const assigned = [...siblings.values()].map((each) =>
    levels.map((key, at) => ({
      key,
      operator: "In",
      values: [...new Set(each.map(({ values }) => values[at] ?? ""))],
    })),
  );
  const own = template.spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const nodeSelectorTerms = (own ?? [{}]).flatMap((term: NodeSelectorTerm) =>
    assigned.map((more) => ({ ...term, matchExpressions: [...(term.matchExpressions ?? []), ...more] })),
  );
  return assigned.length ? withValueAt(template, REQUIRED_TERMS, { nodeSelectorTerms }) : template;
}

/** Kueue takes a pod without one of these for a stranger's, and would count its room twice. */
function modeFor(annotations: Labels = {}): Labels {
  const { required, preferred, unconstrained } = TOPOLOGY_ANNOTATION;
  return [required, preferred, unconstrained].some((key) => key in annotations) ? {} : { [unconstrained]: "true" };
}

export function pinned(
  template: PodTemplate,
  { workload, podSet }: { workload: string; podSet: string },
  assignment: TopologyAssignment,
  pinning: Pinning,
): PodTemplate {
  const { labels, annotations } = template.metadata ?? {};
  const metadata = {
    ...template.metadata,
    labels: { ...labels, [KUEUE.podSet]: podSet },
    annotations: { ...annotations, ...modeFor(annotations), [KUEUE.workload]: workload },
  };
  if (pinning === "Affinity") return withAffinity({ ...template, metadata }, assignment);
  return gatedBy({ ...template, metadata }, TOPOLOGY_GATE);
}
