import { DEFAULT_CONFIGURATION } from "../../model/api/configuration.ts";
import { controllerOf } from "../../model/api/meta.ts";
import { formatAmounts } from "../../model/api/quantity.ts";
import type { Workload } from "../../model/api/workload.ts";
import { jobNameOf } from "../../model/jobs/job.ts";
import { UNRESOLVED_PRIORITY } from "../../model/jobs/workload-for.ts";
import { demandsOf } from "../../scheduling/requests/requests.ts";
import type { Assessment } from "./assessment.ts";
import { lostSinceOf } from "./clusters.ts";
import { addTo, byName, byText } from "./figure.ts";
import { jobStatusOf } from "./job-state.ts";
import { isOver, type JobState } from "./states.ts";

export interface JobReport {
  readonly namespace: string;
  /** Those of the job, or of the Workload if it has none. */
  readonly name: string;
  readonly kind: string;
  readonly workload: string;
  /** The Workload's. */
  readonly uid: string;
  /** The name that the job gives. */
  readonly queue: string | undefined;
  readonly clusterQueue: string | undefined;
  readonly priority: number | undefined;
  readonly priorityClass: string | undefined;
  readonly state: JobState;
  /** When it came into that state. */
  readonly since: string | undefined;
  readonly createdAt: string | undefined;
  /** Its place in its ClusterQueue, from 1, while it is Pending. */
  readonly position: number | undefined;
  /** The worker that runs or ran it. */
  readonly cluster: string | undefined;
  readonly reason: string;
  readonly pods: number;
  /** What all its pods ask for together. */
  readonly requests: Readonly<Record<string, string>>;
  readonly evictions: number;
}

type Size = Pick<JobReport, "pods" | "requests">;

const AS_WRITTEN = { limitRanges: [], runtimeClasses: new Map(), rules: DEFAULT_CONFIGURATION.resources };
const sizes = new WeakMap<Workload, Size>();

function sizeOf(workload: Workload, assessment: Assessment | undefined): Size {
  const known = sizes.get(workload);
  if (known) return known;
  const demands =
    assessment?.decisions.get(workload.metadata.uid)?.candidate.podSets ?? demandsOf(workload, AS_WRITTEN).podSets;
  const totals = new Map<string, bigint>();
  let pods = 0;
  for (const [at, { name, count: asked }] of workload.spec.podSets.entries()) {
    const count = workload.status?.admission?.podSetAssignments.find((each) => each.name === name)?.count ?? asked;
    pods += count;
    for (const [resource, amount] of Object.entries(demands[at]?.requested ?? {}))
      addTo(totals, resource, amount * BigInt(count));
  }
  const size = { pods, requests: formatAmounts(Object.fromEntries([...totals].sort(([a], [b]) => byText(a, b)))) };
  sizes.set(workload, size);
  return size;
}

/** The kind and name by which its user knows it. */
export function identityOf(workload: Workload): Pick<JobReport, "kind" | "name"> {
  const job = controllerOf(workload) ?? jobNameOf(workload);
  return { kind: job?.kind.split(".")[0] ?? "Workload", name: job?.name ?? workload.metadata.name };
}

/** Without an assessment it tells only what is stored on the Workload, and so no position. */
export function jobReport(workload: Workload, assessment: Assessment | undefined): JobReport {
  const { metadata, spec, status } = workload;
  const { state, since, reason } = jobStatusOf(workload, assessment);
  const cluster = status?.clusterName;
  const lostSince = cluster && assessment && !isOver(state) ? lostSinceOf(assessment.catalog, cluster) : undefined;
  return {
    namespace: metadata.namespace ?? "",
    ...identityOf(workload),
    workload: metadata.name,
    uid: metadata.uid,
    queue: spec.queueName,
    clusterQueue: status?.admission?.clusterQueue ?? assessment?.catalog.queueOf(workload)?.name,
    priority: spec.priority === UNRESOLVED_PRIORITY ? undefined : (spec.priority ?? 0),
    priorityClass: spec.priorityClassRef?.name,
    state,
    since,
    createdAt: metadata.creationTimestamp ?? undefined,
    position: assessment?.positions.get(metadata.uid),
    cluster,
    reason: lostSince ? `${cluster} has been out of reach since ${lostSince}. Last known: ${reason}` : reason,
    ...sizeOf(workload, assessment),
    evictions: status?.schedulingStats?.evictions?.reduce((sum, { count }) => sum + count, 0) ?? 0,
  };
}

/** By namespace and name. */
export const jobReports = (workloads: readonly Workload[], assessment: Assessment | undefined): JobReport[] =>
  workloads.map((each) => jobReport(each, assessment)).sort((a, b) => byText(a.namespace, b.namespace) || byName(a, b));
