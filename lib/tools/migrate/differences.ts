import type { Listing } from "../../clients/kube/client.ts";
import type { Configuration } from "../../model/api/configuration.ts";
import { formatDuration } from "../../model/api/duration.ts";
import { controllerOf, displayName, type KubeObject } from "../../model/api/meta.ts";
import { KUEUE } from "../../model/api/names.ts";
import type { Workload } from "../../model/api/workload.ts";
import { describeJob, type Job } from "../../model/jobs/job.ts";
import { whyUnqueueable } from "../../model/jobs/job-problems.ts";
import { JOB_KINDS, kindOfOwner } from "../../model/jobs/kinds.ts";
import { stillFits } from "../../model/jobs/workload-for.ts";
import * as unsupported from "../../model/webhooks/unsupported.ts";
import { isIn } from "../../model/workload/phase.ts";
import { readinessEndMs } from "../../scheduling/admission/timers.ts";
import { blocks, differs, type Finding, stops } from "./finding.ts";
import { placementOf } from "./placement.ts";
import type { KueueConfiguration, Objects, Work } from "./survey.ts";
import { isAdmittedUnwatched, withReadiness } from "./take-over.ts";

/** These only set up Kueue's process. */
const OF_THE_PROCESS =
  /^(namespace|health|metrics|webhook|leaderElection|controller|clientConnection|internalCertManagement|pprofBindAddress|tls|visibilityServer|integrations|multiKueue)$/;

export function* inConfiguration(configuration: KueueConfiguration, origin: string | undefined): Generator<Finding> {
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
  const known = JOB_KINDS.map(({ kind }) => kind.toLowerCase());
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

export function* inObjects(objects: Objects, { checks }: Work): Generator<Finding> {
  yield* each("ClusterQueue", objects.queues, unsupported.clusterQueueWarnings);
  yield* each("LocalQueue", objects.namespaceQueues, unsupported.localQueueWarnings);
  yield* each("ResourceFlavor", objects.flavors, unsupported.flavorWarnings);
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

export function* inWork(work: Work, configuration: Configuration): Generator<Finding> {
  const unfinished = work.workloads.items.filter((one) => !isIn(one, "Finished"));
  yield* inReadiness(unfinished, work, configuration);
  yield* each("Workload", work.workloads, () => []);
  for (const [name, why] of work.remotes.unreached)
    yield differs(
      `MultiKueueCluster ${name}`,
      `It cannot be read from here, so Berth takes its jobs over later. ${why}`,
    );
  for (const workload of unfinished) {
    const name = displayName(workload.metadata);
    const owner = controllerOf(workload) ?? workload.metadata.ownerReferences?.[0];
    const job = work.jobOf(workload);
    if (job) yield* inJob(job, workload);
    if (owner && !kindOfOwner(owner))
      yield stops(
        `Workload ${name}`,
        `Berth has no adapter for its ${owner.kind}, and will not start, stop or finish it.`,
      );
    const placement = placementOf(workload, { ...work, startsBeforeClaim: true });
    if (placement.kind === "unplaced")
      yield differs(`Workload ${name}`, "It holds quota and has not started. It goes back to its place in the queue.");
    if (placement.kind === "unknown" && !workload.status?.clusterName) {
      const advice = "Run this where that worker can be reached, or close its queue first.";
      yield blocks(`Workload ${name}`, `It may have started on ${placement.cluster}, which cannot be read. ${advice}`);
    }
  }
}
