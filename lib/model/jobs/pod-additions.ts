import { isDeepStrictEqual } from "node:util";
import type { ResourceFlavor } from "../api/kueue.ts";
import { KUEUE, MARK } from "../api/names.ts";
import { type PodTemplate, podTemplate, wasStarted } from "../api/pod.ts";
import type { Labels } from "../api/selector.ts";
import type { PodSetUpdate, Workload } from "../api/workload.ts";
import { topologyAssignmentOf } from "../topology/assignment.ts";
import { type Pinning, pinned, withoutGate } from "../topology/pinning.ts";
import { isElastic } from "./elastic.ts";
import { valueAt, withValueAt } from "./field-path.ts";
import type { Job } from "./job.ts";
import { managedByOf } from "./job.ts";
import type { JobObject, PodGroup } from "./job-kind.ts";
import { templateOf } from "./pod-sets.ts";

/** A flavor or an AdmissionCheck wants a value that the job, or another of them, has set otherwise. */
export class Contradiction extends Error {}

export type Flavors = ReadonlyMap<string, ResourceFlavor>;
type Addition = Omit<PodSetUpdate, "name">;

const ADDED_FIELDS = [
  ["metadata", "labels"],
  ["metadata", "annotations"],
  ["spec", "nodeSelector"],
  ["spec", "tolerations"],
  ["spec", "schedulingGates"],
  ["spec", "affinity"],
] as const;

function merged(field: string, own: Labels | undefined, added: Labels = {}): Labels | undefined {
  for (const [key, value] of Object.entries(added)) {
    if (own?.[key] !== undefined && own[key] !== value) {
      throw new Contradiction(`Its pods' ${field} sets ${key}=${own[key]}, but its admission needs ${key}=${value}.`);
    }
  }
  return Object.keys(added).length ? { ...own, ...added } : own;
}

function withAddition({ metadata, spec, ...rest }: PodTemplate, addition: Addition): PodTemplate {
  const isNew = (toleration: object) => !spec.tolerations?.some((own) => isDeepStrictEqual(own, toleration));
  const tolerations = addition.tolerations?.filter(isNew) ?? [];
  return {
    ...rest,
    metadata: {
      ...metadata,
      labels: merged("labels", metadata?.labels, addition.labels),
      annotations: merged("annotations", metadata?.annotations, addition.annotations),
    },
    spec: {
      ...spec,
      nodeSelector: merged("nodeSelector", spec.nodeSelector, addition.nodeSelector),
      tolerations: tolerations.length ? [...(spec.tolerations ?? []), ...tolerations] : spec.tolerations,
    },
  };
}

function additionsFor(workload: Workload, name: string, flavors: Flavors): Addition[] {
  const { admission, admissionChecks = [] } = workload.status ?? {};
  const assigned = admission?.podSetAssignments.find((each) => each.name === name)?.flavors ?? {};
  const fromFlavors = [...new Set(Object.values(assigned))].map((flavor) => {
    const spec = flavors.get(flavor)?.spec;
    if (!spec) throw new Contradiction(`Its ResourceFlavor ${flavor} no longer exists.`);
    return { nodeSelector: spec.nodeLabels, tolerations: spec.tolerations };
  });
  const fromChecks = admissionChecks.flatMap((check) => check.podSetUpdates ?? []).filter((each) => each.name === name);
  return [...fromFlavors, ...fromChecks];
}

/** A pod or a template with what its flavors and checks add. Throws a Contradiction. */
export const withAdditions = (template: PodTemplate, workload: Workload, podSet: string, flavors: Flavors) =>
  additionsFor(workload, podSet, flavors).reduce(withAddition, template);

/** The job with the labels, annotations and scheduling fields of `template` on one group's pods. */
export function withFieldsOf<T extends JobObject>(object: T, group: PodGroup, template: PodTemplate): T {
  if (group.derived) return { ...object, ...group.derived.edit(object, template) };
  if (valueAt(object, group.template) === undefined) return withValueAt(object, group.template, template);
  return ADDED_FIELDS.reduce(
    (next, field) => withValueAt(next, [...group.template, ...field], valueAt(template, field)),
    object,
  );
}

/** A copy that was made before its checks were Ready, with their updates. Throws a Contradiction. */
export function withCheckUpdates({ kind, object }: Job, { status }: Workload): JobObject {
  const updates = status?.admissionChecks?.flatMap((check) => check.podSetUpdates ?? []) ?? [];
  return kind.podGroups(object).reduce((next, group) => {
    const own = updates.filter(({ name }) => name === group.name);
    return own.length ? withFieldsOf(next, group, own.reduce(withAddition, templateOf(object, group))) : next;
  }, object);
}

const withCount = (object: JobObject, group: PodGroup, count: number): JobObject =>
  (group.countFields ?? []).reduce((next, field) => withValueAt(next, field, count), object);

const grantedTo = ({ status }: Workload, group: PodGroup): number | undefined =>
  status?.admission?.podSetAssignments.find(({ name }) => name === group.name)?.count;

/** The job as it was before `asAdmitted`. */
export function asSubmitted({ kind, object }: Job, workload: Workload): JobObject {
  const restored = kind.podGroups(object).reduce((next, group) => {
    const asked = workload.spec.podSets.find(({ name }) => name === group.name);
    const template = podTemplate.safeParse(asked?.template).data;
    if (!asked || !template || !wasStarted(templateOf(object, group))) return next;
    const wasLowered =
      asked.minCount !== undefined && group.count < asked.count && group.count === grantedTo(workload, group);
    // The job's own gates may have changed since its Workload was made, and only a copy is given an affinity.
    const { schedulingGates, affinity } = withoutGate(templateOf(object, group)).spec;
    const submitted = { ...template, spec: { ...template.spec, schedulingGates, affinity } };
    return withFieldsOf(wasLowered ? withCount(next, group, asked.count) : next, group, submitted);
  }, object);
  const local = kind.localFields?.(object) ?? [];
  return local.reduce((next, path) => withValueAt(next, path, valueAt(object, path)), restored);
}

function withPin(template: PodTemplate, workload: Workload, podSet: string, pinning: Pinning): PodTemplate {
  const granted = workload.status?.admission?.podSetAssignments.find(({ name }) => name === podSet);
  const assignment = granted && topologyAssignmentOf(granted);
  const free = withoutGate(template);
  return assignment ? pinned(free, { workload: workload.metadata.name, podSet }, assignment, pinning) : free;
}

/** Its user sets the size of a job that runs in place. So the pod webhook gates each pod that has these. */
const marksOfElastic = ({ metadata }: Workload): Addition => ({
  labels: { [MARK.elastic]: "true" },
  annotations: { [MARK.workloadName]: metadata.name },
});

/** The job with its flavors' selectors, its checks' updates, its admitted size and its pins. Throws a Contradiction. */
export function asAdmitted(
  job: Job,
  workload: Workload,
  flavors: Flavors,
  podLabels: Labels = {},
  pinning: Pinning = "Gate",
): JobObject {
  const submitted = asSubmitted(job, workload);
  const gatesNewPods = isElastic(workload) && managedByOf(job) !== KUEUE.multiKueue;
  return job.kind.podGroups(submitted).reduce((next, group) => {
    const added = withAdditions(templateOf(submitted, group), workload, group.name, flavors);
    const placed = withPin(added, workload, group.name, pinning);
    const template = gatesNewPods ? withAddition(placed, marksOfElastic(workload)) : placed;
    const own = {
      [MARK.workloadUid]: workload.metadata.uid,
      ...(isElastic(workload) && { [KUEUE.podSet]: group.name }),
    };
    const labels = { ...template.metadata?.labels, ...podLabels, ...own };
    const granted = grantedTo(workload, group);
    const isPartial =
      group.minCount !== undefined && granted !== undefined && granted < group.count - (group.reclaimable ?? 0);
    const sized = isPartial ? withCount(next, group, granted) : next;
    return withFieldsOf(sized, group, withValueAt(template, ["metadata", "labels"], labels));
  }, submitted);
}
