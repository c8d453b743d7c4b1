import { all } from "../../../clients/async.ts";
import type { KubeClient } from "../../../clients/kube/client.ts";
import { ignoring } from "../../../clients/kube/errors.ts";
import { readJob } from "../../../clients/manager/jobs.ts";
import type { PodEvent, PodState, PodsAnswer } from "../../../controllers/logs/protocol.ts";
import { pods } from "../../../model/api/core.ts";
import { formatDuration } from "../../../model/api/duration.ts";
import { controllerOf } from "../../../model/api/meta.ts";
import { messageOf } from "../../../model/api/problems.ts";
import type { Workload } from "../../../model/api/workload.ts";
import type { Run } from "../../../model/history/run.ts";
import { type Job, jobNameOf, POD } from "../../../model/jobs/job.ts";
import { JOB_KINDS } from "../../../model/jobs/kinds.ts";
import { workloadNameOfPod } from "../../../model/pods/member.ts";
import { isIn } from "../../../model/workload/phase.ts";
import { whyNoWorkload } from "../../../scheduling/explain/advice.ts";
import type { RealPod } from "../../../scheduling/explain/real-pods.ts";
import type { ClusterReport, JobExplanation, Moment, Place, QuotaNeed } from "../../../scheduling/explain/why.ts";
import { lostSinceOf } from "../../../scheduling/reports/clusters.ts";
import { abridged } from "../../../scheduling/reports/figure.ts";
import { identityOf, isOfService, type JobReport } from "../../../scheduling/reports/jobs.ts";
import { describeEstimate } from "../../../scheduling/reports/start-estimate.ts";
import { isOver } from "../../../scheduling/reports/states.ts";
import { lastAttempts } from "../../insight/history.ts";
import { explainFrom } from "../../insight/jobs.ts";
import { mayHavePods, PodReader } from "../../insight/pod-reader.ts";
import { podAdvice, podStatus } from "../../insight/pod-trouble.ts";
import { type FleetSource, openFleet } from "../../insight/source.ts";
import { connect } from "../connect.ts";
import type { WatchOptions } from "../options.ts";
import { requestsCell, STATE_STYLES } from "../output/fleet-tables.ts";
import { print } from "../output/format.ts";
import { ATTEMPT_COLUMNS, whyItEnded } from "../output/history-tables.ts";
import {
  age,
  bullets,
  type Column,
  counted,
  inset,
  insetFirst,
  paint,
  paragraphs,
  printable,
  section,
  timeUntil,
  warn,
} from "../output/text.ts";
import { reprint } from "../output/watch.ts";
import { workloadOf } from "./find-jobs.ts";

interface NotQueued extends Pick<JobReport, "namespace" | "name" | "kind" | "reason"> {
  readonly state: "NotQueued";
}

interface Answer extends Partial<Omit<JobExplanation, "job">> {
  readonly job: JobReport | NotQueued;
  readonly pods?: PodsAnswer | undefined;
  /** Why there are no `pods` although it has started. */
  readonly podsProblem?: string | undefined;
}

const MAX_PODS = 20;
const MAX_EVENTS = 10;

const QUOTA: Column<QuotaNeed>[] = [
  { title: "FLAVOR", cell: (need) => need.flavor },
  { title: "RESOURCE", cell: (need) => need.resource },
  { title: "ASKS", cell: (need) => need.asked.text },
  { title: "FREE", cell: (need) => need.free.text },
  { title: "MISSING", cell: (need) => need.missing.text, style: (need) => (need.missing.value ? "red" : undefined) },
  { title: "LIMIT", cell: (need) => need.limit.text },
  { title: "HELD BY", cell: (need) => need.heldBy.map(({ job, amount }) => `${job} (${amount.text})`).join(", ") },
];

const REAL_PODS: Column<RealPod>[] = [
  { title: "POD SET", cell: (pod) => pod.podSet },
  { title: "WORKERS", cell: (pod) => pod.clusters.join(", ") },
  { title: "REQUESTS", cell: (pod) => requestsCell(pod.requests) },
  { title: "CHARGED", cell: (pod) => requestsCell(pod.charged) },
  { title: "ADDED", cell: (pod) => pod.additions.join(", ") },
];

const RESULTS: Readonly<Record<ClusterReport["result"], string>> = {
  candidate: "Fits",
  outranked: "Outranked",
  noRoom: "NoRoom",
  lastResort: "LastResort",
  rejected: "Rejected",
};

const CLUSTERS: Column<ClusterReport>[] = [
  { title: "NAME", cell: (cluster) => cluster.name },
  {
    title: "RESULT",
    cell: ({ result }) => RESULTS[result],
    style: ({ result }) => (result === "candidate" ? "green" : "yellow"),
  },
  { title: "FREE", cell: (cluster) => requestsCell(cluster.free) },
  {
    title: "SCORES",
    cell: ({ scores }) => scores.map(({ plugin, score }) => `${plugin}=${Number(score.toFixed(2))}`).join(),
  },
  { title: "REASON", cell: ({ plugin, reason }) => reason && (plugin ? `${plugin}: ${reason}` : reason) },
];

const PLACES: Column<Place>[] = [
  { title: "POD SET", cell: (place) => place.podSet },
  { title: "RACK", cell: (place) => place.rack },
  { title: "RANKS", cell: (place) => place.ranks },
  { title: "NODES", cell: (place) => abridged(place.nodes) },
];

const PODS: Column<PodState>[] = [
  { title: "NAME", cell: (pod) => pod.name },
  {
    title: "STATUS",
    cell: (pod) => podStatus(pod).status,
    style: (pod) => (podStatus(pod).isTrouble ? "red" : undefined),
  },
  { title: "RESTARTS", cell: (pod) => pod.containers.reduce((sum, { restarts }) => sum + restarts, 0) },
  { title: "NODE", cell: (pod) => pod.node },
  { title: "MESSAGE", cell: (pod) => podStatus(pod).message },
];

const AGO: Column<{ readonly at: string }> = { title: "AGO", cell: ({ at }) => age(at, Date.now()) };

const EVENTS: Column<PodEvent>[] = [
  AGO,
  { title: "REASON", cell: (event) => event.reason, style: (event) => (event.type === "Warning" ? "red" : undefined) },
  { title: "OBJECT", cell: (event) => event.object },
  { title: "MESSAGE", cell: ({ message, count }) => (count > 1 ? `${message} (${count} times)` : message) },
];

const TIMELINE: Column<Moment>[] = [
  AGO,
  { title: "EVENT", cell: (moment) => moment.event },
  { title: "MESSAGE", cell: (moment) => moment.message },
];

function headline({ job, ahead = [] }: Answer): string {
  const title = paint("bold", printable(`${job.kind} ${job.namespace}/${job.name}`));
  if (job.state === "NotQueued") return `${title} is not in a queue.\n${printable(job.reason)}`;
  const since = age(job.since, Date.now());
  const when = since ? (isOver(job.state) ? ` ${since} ago` : ` for ${since}`) : "";
  const facts = [
    job.clusterQueue ? `${job.position ? `number ${job.position} in` : "in"} ClusterQueue ${job.clusterQueue}` : "",
    job.priority === undefined ? "" : `priority ${job.priority}`,
    job.timeLimitSeconds ? `time limit ${formatDuration(job.timeLimitSeconds * 1000)}` : "",
    `${counted(job.pods, "pod")}${Object.keys(job.requests).length ? ` with ${requestsCell(job.requests)}` : ""}`,
  ];
  const more = (job.position ?? 1) - 1 - ahead.length;
  return [
    `${title}: ${paint(STATE_STYLES[job.state], job.state)}${when} (${printable(facts.filter(Boolean).join("; "))})`,
    printable(job.reason),
    ...(job.estimate ? [describeEstimate(job.estimate, (at) => `in ${timeUntil(at, Date.now())} (${at})`)] : []),
    ...(ahead.length ? [printable(`Ahead of it: ${ahead.join(", ")}${more ? ` and ${more} more` : ""}.`)] : []),
  ].join("\n");
}

function podSections({ pods: answer, podsProblem }: Answer): string[] {
  if (!answer) return [section("Pods", podsProblem ? `  They cannot be read: ${printable(podsProblem)}` : "")];
  const { cluster = "the manager", pods, podCount, events } = answer;
  const shown = pods
    .toSorted((a, b) => Number(podStatus(b).isTrouble) - Number(podStatus(a).isTrouble))
    .slice(0, MAX_PODS);
  const title = `Pods on ${printable(cluster)}${shown.length < podCount ? ` (${shown.length} of ${podCount})` : ""}`;
  return [
    section(title, inset(PODS, shown) || "  There is none."),
    section(
      events.length > MAX_EVENTS ? `Events (the last ${MAX_EVENTS} of ${events.length})` : "Events",
      inset(EVENTS, events.slice(-MAX_EVENTS)),
    ),
  ];
}

const attemptsSection = (runs: readonly Run[]): string =>
  section("Attempts", inset([...ATTEMPT_COLUMNS, { title: "MESSAGE", cell: whyItEnded }], runs));

function renderAnswer(answer: Answer): string {
  const {
    job,
    quota = [],
    realPods = [],
    places = [],
    clusters = [],
    policies = [],
    advice = [],
    timeline = [],
  } = answer;
  const under = policies.length ? ` under PlacementPolicy ${printable(policies.join(", "))}` : "";
  return paragraphs(
    headline(answer),
    section("What to do", bullets(advice)),
    section("Quota", inset(QUOTA, quota)),
    section("Each pod, as workers make it", inset(REAL_PODS, realPods)),
    section("Places", insetFirst(PLACES, places)),
    ...podSections(answer),
    section(`Clusters${under}${job.state === "Pending" ? "" : ", if it were placed now"}`, inset(CLUSTERS, clusters)),
    attemptsSection(answer.attempts ?? []),
    section("Timeline", inset(TIMELINE, timeline)),
  );
}

/** Each answer may call the worker, whose pods change without a word to the manager. */
const PODS_PACE = { leastMs: 2000, mostMs: 5000 };

class NoSuchJob extends Error {}

type Asked = ReturnType<typeof parseName>;

function parseName(namespace: string, text: string) {
  const [, named, name] = /^(?:([a-z]+)[\w.-]*\/)?([a-z0-9][a-z0-9.-]*)$/i.exec(text) ?? [];
  if (!name) throw new Error(`${JSON.stringify(text)} is no job's name. Write NAME or KIND/NAME.`);
  /** Whether a kind is the one that the user named, if they named one. */
  const isKind = (kind: string) =>
    !named || [kind, `${kind}s`].some((each) => each.toLowerCase() === named.toLowerCase());
  return { namespace, name, isKind };
}

async function jobsCalled(client: KubeClient, { namespace, name, isKind }: Asked): Promise<Job[]> {
  const kinds = JOB_KINDS.filter(({ kind }) => isKind(kind));
  const read = await all(kinds.map((kind) => ignoring([403], readJob(client, kind, { namespace, name }))));
  return read.filter((each) => each !== undefined);
}

/** A job that was deleted and submitted again may have left a Workload behind, so the jobs are read too. */
async function find(client: KubeClient, source: FleetSource, asked: Asked): Promise<Workload | Job> {
  const { namespace, name, isKind } = asked;
  const [job, ...namesakes] = await jobsCalled(client, asked);
  if (job && namesakes.length) {
    const choices = [job, ...namesakes].map(({ kind }) => `${kind.kind.toLowerCase()}/${name}`);
    throw new Error(`Several jobs are called ${name}. Ask for ${choices.join(" or ")}.`);
  }
  const own = source.workloads.filter(({ metadata }) => metadata.namespace === namespace);
  if (job)
    return (
      own.find((each) => controllerOf(each)?.uid === job.object.metadata.uid) ?? (await workloadOf(client, job)) ?? job
    );
  const workload = own
    .sort((a, b) => (a.metadata.creationTimestamp ?? "").localeCompare(b.metadata.creationTimestamp ?? ""))
    .findLast((each) => {
      const known = identityOf(each);
      return (known.name === name && isKind(known.kind)) || (each.metadata.name === name && isKind("Workload"));
    });
  if (workload) return workload;
  const ofService = own.filter((each) => isOfService(each, name) && !isIn(each, "Finished"));
  const part = ofService.find((each) => !isIn(each, "Running")) ?? ofService[0];
  if (part) return part;
  const pod = isKind(POD) ? await ignoring([403], client.get(pods, { namespace, name })) : undefined;
  const ofPod = pod && own.find(({ metadata }) => metadata.name === workloadNameOfPod(pod, undefined));
  if (ofPod) return ofPod;
  const elsewhere = source.workloads.find(
    (each) => each.metadata.namespace !== namespace && identityOf(each).name === name,
  );
  const hint = elsewhere
    ? `Namespace ${elsewhere.metadata.namespace} has one: pass -n.`
    : "`berth get jobs` lists them.";
  throw new NoSuchJob(`There is no job ${name} in namespace ${namespace}. ${hint}`);
}

/** The rest of the answer is worth having without the pods. */
async function readPods(client: KubeClient, { catalog }: FleetSource, workload: Workload) {
  const cluster = workload.status?.clusterName;
  if (!jobNameOf(workload) || !mayHavePods(workload)) return {};
  if (cluster && catalog && lostSinceOf(catalog, cluster)) return { podsProblem: `${cluster} is out of reach.` };
  const reader = new PodReader(client, workload);
  try {
    return { pods: await reader.ask({ want: "pods" }) };
  } catch (error) {
    return { podsProblem: messageOf(error) };
  } finally {
    await reader.close();
  }
}

async function answer(client: KubeClient, source: FleetSource, asked: Asked): Promise<Answer> {
  const found = await find(client, source, asked);
  if ("object" in found) {
    const { reason, advice } = whyNoWorkload(found);
    const { namespace, name } = asked;
    return { job: { namespace, name, kind: found.kind.kind, state: "NotQueued", reason }, advice };
  }
  const explanation = await explainFrom(source, found);
  const onWorker = await readPods(client, source, found);
  const advice = [...(onWorker.pods ? podAdvice(onWorker.pods, explanation.awaitsNodes) : []), ...explanation.advice];
  return { ...explanation, ...onWorker, advice };
}

export async function runWhy(job: string, options: WatchOptions): Promise<void> {
  const { client, namespace } = connect(options);
  const asked = parseName(namespace, job);
  // A job names its Workload. Anything else has to be looked for, among the finished ones too.
  const isJob = (await jobsCalled(client, asked)).length > 0;
  const source = await openFleet(client, { namespace, finished: isJob ? undefined : "inNamespace" });
  const { isHelped } = source;
  if (!isHelped) for (const gap of source.gaps) warn(gap);
  const read = () => answer(client, source, asked);
  if (options.watch) return reprint(source, options, read, renderAnswer, PODS_PACE);
  try {
    const once = await read();
    if (isHelped && !source.isHelped) for (const gap of source.gaps) warn(gap);
    await print(options, once, () => renderAnswer(once));
  } catch (error) {
    const runs = error instanceof NoSuchJob ? await lastAttempts(client, namespace, asked.name) : [];
    const [last] = runs;
    if (!last || !asked.isKind(last.kind)) throw error;
    const reason = whyItEnded(last) ?? "";
    const gone = { namespace, name: last.job, kind: last.kind, state: last.outcome, reason, deleted: true };
    const title = paint("bold", printable(`${last.kind} ${namespace}/${last.job}`));
    await print(options, { job: gone, attempts: runs }, () =>
      paragraphs(
        `${title} has been deleted. From the history: ${last.outcome}.\n${printable(reason)}`,
        attemptsSection(runs),
      ),
    );
  }
}
