import { nodePools } from "../../../model/api/autoscalers.ts";
import { configMaps } from "../../../model/api/core.ts";
import { definitionsFrom } from "../../../model/api/definitions.ts";
import { apiVersionOf } from "../../../model/api/meta.ts";
import { CONTROL_CONFIG_MAP, KUEUE } from "../../../model/api/names.ts";
import type { Parameters } from "../../../model/api/parameters.ts";
import { type Workload, workloads } from "../../../model/api/workload.ts";
import { holdsQuota } from "../../../model/workload/phase.ts";
import type { Eviction } from "../../../model/workload/transitions.ts";
import { Catalog } from "../../../scheduling/admission/catalog.ts";
import { showsFairSharing } from "../../../scheduling/reports/assessment.ts";
import type { JobReport } from "../../../scheduling/reports/jobs.ts";
import { type Place, placesOf } from "../places.ts";
import { type RackReport, rackReports } from "../racks.ts";
import { type FleetReport, fleetReport } from "../report.ts";
import { assumeChecks, assumeNamespaces, assumeWorkers } from "./assumptions.ts";
import type { Diagnostic } from "./diagnostics.ts";
import type { SourceFile } from "./files.ts";
import { describeEntry, type Entry, type Manifests, readManifests } from "./manifests.ts";
import { Simulation } from "./simulation.ts";
import { ManifestStore } from "./store.ts";
import { submit } from "./submit.ts";
import { submitPods } from "./submit-pods.ts";
import { acceptQueues, projectQueues } from "./volcano.ts";

export interface PlanRequest {
  readonly files: readonly SourceFile[];
  /** For the objects that name none. */
  readonly namespace: string;
  readonly parameters: Parameters;
  readonly nowMs: number;
}

/** The manager once nothing more would change, if no job ended. */
export interface PlanReport extends Pick<FleetReport, "queues" | "cohorts" | "clusters"> {
  readonly jobs: readonly PlannedJob[];
  readonly racks: readonly RackReport[];
  /** What the plan assumed or left out. */
  readonly notes: readonly string[];
  readonly warnings: readonly Diagnostic[];
}

export type PlanResult =
  | { readonly kind: "planned"; readonly report: PlanReport }
  | { readonly kind: "mistaken"; readonly mistakes: readonly Diagnostic[] };

/** Stores the manager's objects, and gives the last entry for each. */
function fill(store: ManifestStore, { entries, warnings }: Manifests, { namespace }: Parameters): Entry[] {
  const last = new Map<string, Entry>();
  for (const entry of entries.filter(({ file }) => !file.cluster)) {
    const { kind, object } = entry;
    const isBerths = [KUEUE.configMap, CONTROL_CONFIG_MAP].some((name) => name === object.metadata.name);
    if (kind.resource === configMaps && !isBerths) continue;
    const placed = kind.resource === configMaps ? { ...object, metadata: { ...object.metadata, namespace } } : object;
    store.put(kind.resource, placed);
    const earlier = last.get(describeEntry(entry))?.diagnostic({ path: [], message: "" });
    if (earlier)
      warnings.push(entry.diagnostic({ path: [], message: `It replaces the one at ${earlier.file}:${earlier.line}.` }));
    last.set(describeEntry(entry), entry);
  }
  return [...last.values()];
}

/** Gives the file with which each Workload arrives, in their order, and the jobs that get none. */
async function submitAll(
  store: ManifestStore,
  entries: readonly Entry[],
  manifests: Manifests,
  parameters: Parameters,
) {
  const arrivals = new Map<string, SourceFile>();
  const unqueued: PlannedJob[] = [];
  for (const entry of entries) {
    const { kind, object, file, diagnostic } = entry;
    const bare = kind.resource === workloads ? store.find(workloads, object.metadata) : undefined;
    if (bare) arrivals.set(bare.metadata.uid, file);
    const result = await (kind.job ? submit(store, parameters, kind.job, entry) : submitPods(store, parameters, entry));
    if (result?.kind === "refused") manifests.mistakes.push(diagnostic({ path: [], message: result.message }));
    if (result?.kind === "notQueued") {
      const { namespace = "", name } = object.metadata;
      unqueued.push({ namespace, name, kind: kind.resource.kind, outcome: "NotQueued", reason: result.message });
    }
    if (result?.kind !== "queued") continue;
    for (const { metadata } of result.workloads) arrivals.set(metadata.uid, file);
    manifests.warnings.push(...result.warnings.map((message) => diagnostic({ path: [], message })));
  }
  return { arrivals, unqueued };
}

/** What is on the manager already comes first. Then the jobs of each file arrive together, file after file. */
function wavesOf(all: readonly Workload[], arrivals: ReadonlyMap<string, SourceFile>): Workload[][] {
  const byUid = new Map(all.map((each) => [each.metadata.uid, each]));
  const isStored = (workload: Workload) => Boolean(workload.metadata.creationTimestamp) || holdsQuota(workload);
  const fresh = [...arrivals.keys()].flatMap((uid) => byUid.get(uid) ?? []).filter((each) => !isStored(each));
  return [all.filter(isStored), ...Map.groupBy(fresh, ({ metadata }) => arrivals.get(metadata.uid)).values()];
}

export async function plan({ files, namespace, parameters, nowMs }: PlanRequest): Promise<PlanResult> {
  const manifests = await readManifests(files, namespace);
  const { mistakes, warnings, skipped } = manifests;
  if (mistakes.length) return { kind: "mistaken", mistakes };
  if (!manifests.entries.length) throw new Error("The files hold no queue, job or cluster.");
  const store = new ManifestStore();
  const entries = fill(store, manifests, parameters);
  const definitions = () => definitionsFrom((each) => store.all(each));
  const fairSharing = parameters.fairSharing || showsFairSharing(definitions());
  assumeNamespaces(store, entries);
  const onWorkers = manifests.entries.filter(({ file }) => file.cluster);
  const notes = assumeWorkers(store, onWorkers, nowMs);
  acceptQueues(store, entries, manifests);
  // Jobs need the projected queues, whose quota in turn covers what the jobs ask for.
  await projectQueues(store, parameters);
  const { arrivals, unqueued } = await submitAll(store, entries, manifests, parameters);
  if (mistakes.length) return { kind: "mistaken", mistakes };
  notes.push(...(await projectQueues(store, parameters)), ...assumeChecks(store, nowMs));
  if (skipped.size) notes.push(`A plan does not read ${[...skipped].join(", ")}.`);
  if (skipped.has(`${nodePools.kind} (${apiVersionOf(nodePools)})`))
    notes.push("Give a worker's NodePools with --nodes WORKER=FILE.");

  const catalog = new Catalog(definitions(), { ...parameters, fairSharing });
  const simulation = new Simulation(catalog, nowMs);
  for (const wave of wavesOf(store.all(workloads), arrivals)) {
    for (const workload of wave) simulation.add(workload);
    if (!simulation.settle()) throw new Error("Admission did not settle on these files. Please report that as a bug.");
  }
  const report = fleetReport(catalog, [...simulation.workloads.values()], simulation.nowMs);
  const holders = new Set(store.all(workloads).flatMap((each) => (holdsQuota(each) ? each.metadata.uid : [])));
  const planned = report.jobs.flatMap((job) => {
    const workload = simulation.workloads.get(job.uid);
    if (!workload) return [];
    const outcome = outcomeOf(job, workload, holders.has(job.uid), simulation.evictions.get(job.uid));
    return { ...plannedJob(job, workload, outcome), places: placesOf(workload, catalog) };
  });
  const jobs = [...planned, ...unqueued].sort(
    (a, b) => OUTCOMES.indexOf(a.outcome) - OUTCOMES.indexOf(b.outcome) || (a.position ?? 0) - (b.position ?? 0),
  );
  const { queues, cohorts, clusters, problems } = report;
  const racks = rackReports(catalog, [...simulation.workloads.values()]);
  return {
    kind: "planned",
    report: { jobs, queues, cohorts, clusters, racks, notes: [...problems, ...notes], warnings },
  };
}

export const OUTCOMES = ["Runs", "Starts", "Preempted", "Evicted", "Waits", "Blocked", "Stopped", "NotQueued"] as const;

export interface PlannedJob
  extends Pick<JobReport, "namespace" | "name" | "kind" | "reason">,
    Partial<Pick<JobReport, "queue" | "clusterQueue" | "priority" | "position" | "cluster" | "pods" | "requests">> {
  /** `Runs` held its quota in the files already, and keeps it. */
  readonly outcome: (typeof OUTCOMES)[number];
  readonly flavors?: readonly string[];
  readonly places?: readonly Place[];
}

type Verdict = Pick<PlannedJob, "outcome" | "reason">;

function outcomeOf(job: JobReport, workload: Workload, heldQuota: boolean, eviction: Eviction | undefined): Verdict {
  if (eviction) {
    const then = holdsQuota(workload) ? `It starts again on ${job.cluster ?? "the manager"}.` : job.reason;
    const reason = then === eviction.message ? then : `${eviction.message} ${then}`;
    return { outcome: eviction.reason === "Preempted" ? "Preempted" : "Evicted", reason };
  }
  if (holdsQuota(workload)) return { outcome: heldQuota ? "Runs" : "Starts", reason: "" };
  return { outcome: job.state === "Blocked" || job.state === "Stopped" ? job.state : "Waits", reason: job.reason };
}

function plannedJob(job: JobReport, workload: Workload, outcome: Verdict): PlannedJob {
  const { namespace, name, kind, queue, clusterQueue, priority, position, cluster, pods, requests } = job;
  const assigned = workload.status?.admission?.podSetAssignments.flatMap(({ flavors = {} }) => Object.values(flavors));
  const flavors = [...new Set(assigned)].sort();
  return {
    namespace,
    name,
    kind,
    ...outcome,
    queue,
    clusterQueue,
    priority,
    position,
    cluster,
    flavors,
    pods,
    requests,
  };
}
