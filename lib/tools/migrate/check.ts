import { all } from "../../clients/async.ts";
import type { Listing } from "../../clients/kube/client.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { crdName } from "../../controllers/deploy-crds/crd.ts";
import { isBerths } from "../../controllers/deploy-crds/preflight.ts";
import type { Configuration } from "../../model/api/configuration.ts";
import { pods } from "../../model/api/core.ts";
import { formatDuration } from "../../model/api/duration.ts";
import { controllerOf, displayName, type KubeObject } from "../../model/api/meta.ts";
import { KUEUE } from "../../model/api/names.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { describeJob, type Job, jobNameOf, namesPods } from "../../model/jobs/job.ts";
import { whyUnqueueable } from "../../model/jobs/job-problems.ts";
import { JOB_KINDS, kindOfOwner } from "../../model/jobs/kinds.ts";
import { stillFits } from "../../model/jobs/workload-for.ts";
import { PARENT_KINDS } from "../../model/pods/parents.ts";
import * as unsupported from "../../model/webhooks/unsupported.ts";
import { isIn } from "../../model/workload/phase.ts";
import { readinessEndMs } from "../../scheduling/admission/timers.ts";
import { blocks, bySeverity, differs, type Finding, stops } from "./finding.ts";
import {
  holdsOlderVersions,
  type Installation,
  readInstallation,
  signOfKueue,
  storesCurrentVersion,
} from "./installation.ts";
import { placementOf } from "./placement.ts";
import {
  type KueueConfiguration,
  type Objects,
  readKueueConfiguration,
  readObjects,
  readWork,
  type Work,
} from "./survey.ts";
import { isAdmittedUnwatched, withReadiness } from "./take-over.ts";

/** These only set up Kueue's process. */
const OF_THE_PROCESS =
  /^(namespace|health|metrics|webhook|leaderElection|controller|clientConnection|internalCertManagement|pprofBindAddress|tls|visibilityServer|integrations|multiKueue)$/;

function* inConfiguration(configuration: KueueConfiguration, origin: string | undefined): Generator<Finding> {
  const object = `ConfigMap ${KUEUE.configMap}`;
  const { exists, problem, ignored, multiKueue, integrations } = configuration;
  if (!exists) yield differs(object, "It does not exist in this namespace, so Berth runs with Kueue's defaults.");
  if (problem) yield blocks(object, `Berth cannot read it: ${problem}`);
  for (const key of ignored) if (!OF_THE_PROCESS.test(key)) yield differs(object, `Berth ignores ${key}.`);
  for (const [key, value] of Object.entries(multiKueue)) {
    if (key === "origin" && origin !== undefined) continue;
    yield differs(object, `Berth does not read multiKueue.${key}. Deploy it with --param ${key}=${value}.`);
  }
  const kueues = multiKueue.origin ?? "multikueue";
  if (origin !== undefined && origin !== kueues)
    yield blocks(object, `Kueue's copies have the origin ${kueues}. Deploy Berth with --param origin=${kueues}.`);
  const known = [...JOB_KINDS, pods, ...PARENT_KINDS.map(({ resource }) => resource)].map(({ kind }) =>
    kind.toLowerCase(),
  );
  const lacking = integrations.frameworks.filter((name) => !known.includes(name.split("/").at(-1) ?? ""));
  if (lacking.length) yield differs(object, `Berth has no adapter for ${lacking.join(", ")}: new ones run unqueued.`);
}

function* each<T extends KubeObject>(
  kind: string,
  { items, unreadable }: Pick<Listing<T>, "items" | "unreadable">,
  warnings: (object: T) => Iterable<string>,
  as = differs,
): Generator<Finding> {
  for (const { metadata, problem } of unreadable)
    yield stops(`${kind} ${displayName(metadata)}`, `Berth cannot read it: ${problem}`);
  for (const object of items)
    for (const warning of warnings(object)) yield as(`${kind} ${displayName(object.metadata)}`, `${warning}.`);
}

function* inObjects(objects: Objects, { checks }: Work): Generator<Finding> {
  yield* each("ClusterQueue", objects.queues, unsupported.clusterQueueWarnings);
  yield* each("ResourceFlavor", objects.flavors, () => []);
  yield* each("MultiKueueConfig", objects.configs, unsupported.multiKueueConfigWarnings);
  yield* each("MultiKueueCluster", objects.clusters, unsupported.multiKueueClusterWarnings, stops);
  yield* each("AdmissionCheck", { items: checks, unreadable: [] }, unsupported.admissionCheckWarnings, stops);
}

function* inJob(job: Job, workload: Workload): Generator<Finding> {
  const problem = whyUnqueueable(job);
  if (problem) yield stops(describeJob(job), `Berth cannot queue it: ${problem}.`);
  else if (isIn(workload, "Starting", "Running") && !stillFits(job, workload))
    yield stops(describeJob(job), "To Berth it does not match its Workload, so it would be restarted. Let it finish.");
}

function* inReadiness(workloads: readonly Workload[], work: Work, configuration: Configuration): Generator<Finding> {
  const unwatched = workloads.filter(isAdmittedUnwatched);
  if (!unwatched.length || !configuration.waitForPodsReady.enable) return;
  const timeout = formatDuration(configuration.waitForPodsReady.timeout);
  yield differs(
    "waitForPodsReady",
    `It is on in Berth: a job whose pods are not all ready within ${timeout} is requeued.`,
  );
  for (const workload of unwatched)
    if (readinessEndMs(withReadiness(workload, work), configuration) <= Date.now())
      yield stops(
        `Workload ${displayName(workload.metadata)}`,
        `Its pods are not all ready after ${timeout}, so it would be restarted. Raise waitForPodsReady.timeout.`,
      );
}

function* inWork(work: Work, configuration: Configuration): Generator<Finding> {
  const unfinished = work.workloads.items.filter((one) => !isIn(one, "Finished"));
  yield* inReadiness(unfinished, work, configuration);
  yield* each("Workload", work.workloads, () => []);
  for (const [name, why] of work.remotes.unreached)
    yield differs(
      `MultiKueueCluster ${name}`,
      `It cannot be read from here, so Berth takes its jobs over later. ${why}`,
    );
  for (const workload of unfinished) {
    const object = `Workload ${displayName(workload.metadata)}`;
    const owner = controllerOf(workload) ?? workload.metadata.ownerReferences?.[0];
    const job = work.jobOf(workload);
    if (job) yield* inJob(job, workload);
    if (owner && !kindOfOwner(owner) && !namesPods(jobNameOf(workload)))
      yield stops(object, `Berth has no adapter for its ${owner.kind}, and will not start, stop or finish it.`);
    const placement = placementOf(workload, work, "Kueue");
    if (placement.kind === "unplaced")
      yield differs(object, "It holds quota and has not started. It goes back to its place in the queue.");
    if (placement.kind === "unknown" && !workload.status?.clusterName) {
      const advice = "Run this where that worker can be reached, or close its queue first.";
      yield blocks(object, `It may have started on ${placement.cluster}, which cannot be read. ${advice}`);
    }
  }
}

export const CHART_WARNING =
  "Do not uninstall Kueue's chart or delete its manifests: that deletes the CRDs, and with them every queue and Workload.";

export interface Move extends ManagerAccess {
  /** Whether a stack is deployed on the manager. */
  readonly isDeployed: boolean;
}

/** Before a stack is deployed, only Kueue's configuration says under which origin the copies are. */
export async function withKueuesOrigin(move: Move): Promise<Move> {
  const origin = move.isDeployed ? undefined : (await readKueueConfiguration(move)).multiKueue.origin;
  return origin ? { ...move, parameters: { ...move.parameters, origin } } : move;
}

function* inCrds({ crds }: Installation, isRunning: boolean): Generator<Finding> {
  for (const crd of crds) {
    const object = `CRD ${crd.metadata.name}`;
    if (!storesCurrentVersion(crd))
      yield blocks(object, `It does not store ${workloads.version}. Upgrade Kueue to a release that does.`);
    else if (holdsOlderVersions(crd) && crd.spec.conversion?.strategy === "Webhook" && !isRunning)
      yield blocks(object, "It may hold objects in an older version, which only Kueue converts. Start Kueue again.");
  }
}

function* inInstallation({ callers, deployments, crds }: Installation, isRunning: boolean): Generator<Finding> {
  for (const { kind, object } of callers.filter((each) => each.kind === "APIService"))
    yield differs(`${kind} ${object.metadata.name}`, "It goes. `berth get jobs` shows each job's position instead.");
  if (isRunning && !deployments.length)
    yield differs("Kueue", "It runs, but not from a Deployment in this namespace, so you will have to stop it.");
  if (crds.every(isBerths)) return;
  yield differs("Kueue", "Its metrics endpoint goes. `berth metrics` serves those of the queues under the same names.");
  yield differs("Kueue", CHART_WARNING);
}

/** What would keep this cluster from moving to Berth, stop working, or work differently. It writes nothing. */
export async function checkMove(move: Move): Promise<Finding[]> {
  const installation = await readInstallation(move);
  if (!installation.crds.some(({ metadata }) => metadata.name === crdName(workloads)))
    throw new Error("This cluster has no Workload CRD, so there is nothing to move from Kueue. Just deploy Berth.");
  const isRunning = (await signOfKueue(move)) !== undefined;
  const unreadable = [...inCrds(installation, isRunning)];
  if (unreadable.length) return unreadable;
  const [configuration, objects] = await all([readKueueConfiguration(move), readObjects(move)]);
  const work = await readWork(move);
  return bySeverity([
    ...inConfiguration(configuration, move.isDeployed ? move.parameters.origin : undefined),
    ...inObjects(objects, work),
    ...inWork(work, configuration.configuration),
    ...inInstallation(installation, isRunning),
  ]);
}
