import type { Workload } from "../api/kueue/workload.ts";
import { COPY_FINALIZER, KUEUE, MARK } from "../api/names.ts";
import type { Labels } from "../api/selector.ts";
import { withValueAt } from "../jobs/field-path.ts";
import { isSuspended, type Job, prebuiltWorkloadOf, withoutLocalFields, withSuspend } from "../jobs/job.ts";
import type { JobObject } from "../jobs/job-kind.ts";
import { asAdmitted, type Flavors } from "../jobs/pod-additions.ts";
import type { Draft } from "../kube/client.ts";
import { type Owner, stampFor } from "./stamp.ts";

export type Protocol = "Plain" | "Kueue";

/** A Kueue worker starts no job whose prebuilt Workload is missing, so a copy names this one until it is claimed. */
const HELD = "berth-not-claimed";

/** A GitOps tool on the worker would take a copy with these for its own, and prune it. */
const TRACKING =
  /^(([\w.-]+\.)?(argoproj\.io|fluxcd\.io|helm\.sh|k14s\.io|kubectl\.kubernetes\.io|config\.k8s\.io|applyset\.kubernetes\.io)\/|app\.kubernetes\.io\/(instance|managed-by)$)/;

/** The manager has already applied these. A worker's Kueue would apply them a second time. */
const ALREADY_APPLIED: readonly string[] = [
  KUEUE.maxExecutionSeconds,
  KUEUE.minParallelism,
  KUEUE.completionsEqualParallelism,
  KUEUE.prebuiltWorkload,
  KUEUE.queueName,
  ...Object.values(MARK),
];

const portable = (marks: Labels = {}): Labels =>
  Object.fromEntries(Object.entries(marks).filter(([key]) => !TRACKING.test(key) && !ALREADY_APPLIED.includes(key)));

export interface CopyPlan {
  readonly owner: Owner;
  readonly cluster: string;
  readonly flavors: Flavors;
}

/** The job as it is to run on a worker, not started. Throws a Contradiction. */
export function copyOf(job: Job, workload: Workload, { owner, cluster, flavors }: CopyPlan): JobObject & Draft {
  // The job's status tells of an earlier copy. This one starts from zero, so none of its pods is done yet.
  const fresh = { ...job, object: { ...job.object, status: undefined } };
  const admitted = asAdmitted(fresh, workload, flavors, { [MARK.manager]: owner.managerUid });
  const local = withoutLocalFields({ ...job, object: withSuspend({ ...job, object: admitted }, true) });
  // With a time to live, the worker would delete a finished copy, and its logs, before `keepFinished` has passed.
  const lifetime = [
    ["spec", "ttlSecondsAfterFinished"],
    ["spec", "runPolicy", "ttlSecondsAfterFinished"],
  ];
  const { metadata, spec } = [job.kind.managedBy, ...lifetime].reduce(
    (rest, path) => withValueAt(rest, path, undefined),
    local,
  );
  const stamp = stampFor(owner, workload, cluster);
  return {
    metadata: {
      name: metadata.name,
      namespace: metadata.namespace,
      uid: "",
      resourceVersion: "",
      finalizers: [COPY_FINALIZER],
      labels: { ...portable(metadata.labels), ...stamp.labels },
      annotations: { ...portable(metadata.annotations), ...stamp.annotations },
    },
    spec,
  };
}

/** Older Kueue reads only the label, and a label cannot hold a name longer than 63 characters. */
export function withPrebuiltWorkload<T extends JobObject>(copy: T, name = HELD): T {
  const annotated = withValueAt(copy, ["metadata", "annotations", KUEUE.prebuiltWorkload], name);
  return withValueAt(annotated, ["metadata", "labels", KUEUE.prebuiltWorkload], name.length <= 63 ? name : undefined);
}

export const protocolOf = (copy: Job): Protocol => (prebuiltWorkloadOf(copy.object) ? "Kueue" : "Plain");

export const isHeld = (copy: Job): boolean =>
  protocolOf(copy) === "Kueue" ? prebuiltWorkloadOf(copy.object) === HELD : isSuspended(copy);

/**
 * The one edit that lets a copy run. It names its queue only now: a worker's Kueue would otherwise take it up at once,
 * and patch it again and again for as long as its Workload is missing.
 */
export function started(copy: Job, workload: Workload): JobObject {
  if (protocolOf(copy) === "Plain") return withSuspend(copy, false);
  const queued = withValueAt(copy.object, ["metadata", "labels", KUEUE.queueName], workload.spec.queueName);
  return withPrebuiltWorkload(queued, workload.metadata.name);
}
