import type { PodEvent, PodState, PodsAnswer } from "../../controllers/logs/protocol.ts";
import type { JobReport } from "../insight/jobs.ts";
import { podStatus } from "../insight/pod-trouble.ts";
import { isOver } from "../insight/states.ts";
import type { ClusterReport, JobExplanation, Moment, QuotaNeed } from "../insight/why.ts";
import { age } from "./output/age.ts";
import { requestsCell, STATE_STYLES } from "./output/fleet-tables.ts";
import { type Column, inset } from "./output/table.ts";
import { bullets, counted, paint, paragraphs, printable, section } from "./output/text.ts";

interface NotQueued extends Pick<JobReport, "namespace" | "name" | "kind" | "reason"> {
  readonly state: "NotQueued";
}

export interface Answer extends Partial<Omit<JobExplanation, "job">> {
  readonly job: JobReport | NotQueued;
  readonly pods?: PodsAnswer | undefined;
  /** Why there are no `pods` although it has started. */
  readonly podsProblem?: string | undefined;
}

const MOST_PODS = 20;
const MOST_EVENTS = 10;

const QUOTA: Column<QuotaNeed>[] = [
  { title: "FLAVOR", cell: (need) => need.flavor },
  { title: "RESOURCE", cell: (need) => need.resource },
  { title: "ASKS", cell: (need) => need.asked.text },
  { title: "FREE", cell: (need) => need.free.text },
  { title: "MISSING", cell: (need) => need.missing.text, style: (need) => (need.missing.value ? "red" : undefined) },
  { title: "LIMIT", cell: (need) => need.limit.text },
  { title: "HELD BY", cell: (need) => need.heldBy.map(({ job, amount }) => `${job} (${amount.text})`).join(", ") },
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
    `${counted(job.pods, "pod")}${Object.keys(job.requests).length ? ` with ${requestsCell(job.requests)}` : ""}`,
  ];
  const more = (job.position ?? 1) - 1 - ahead.length;
  return [
    `${title}: ${paint(STATE_STYLES[job.state], job.state)}${when} (${printable(facts.filter(Boolean).join("; "))})`,
    printable(job.reason),
    ...(ahead.length ? [printable(`Ahead of it: ${ahead.join(", ")}${more ? ` and ${more} more` : ""}.`)] : []),
  ].join("\n");
}

function podSections({ pods: answer, podsProblem }: Answer): string[] {
  if (!answer) return [section("Pods", podsProblem ? `  They cannot be read: ${printable(podsProblem)}` : "")];
  const { cluster = "the manager", pods, podCount, events } = answer;
  const shown = pods
    .toSorted((a, b) => Number(podStatus(b).isTrouble) - Number(podStatus(a).isTrouble))
    .slice(0, MOST_PODS);
  const title = `Pods on ${printable(cluster)}${shown.length < podCount ? ` (${shown.length} of ${podCount})` : ""}`;
  return [
    section(title, inset(PODS, shown) || "  There is none."),
    section("Events", inset(EVENTS, events.slice(-MOST_EVENTS))),
  ];
}

export function renderAnswer(answer: Answer): string {
  const { job, quota = [], clusters = [], policies = [], advice = [], timeline = [] } = answer;
  const under = policies.length ? ` under PlacementPolicy ${printable(policies.join(", "))}` : "";
  return paragraphs(
    headline(answer),
    section("What to do", bullets(advice)),
    section("Quota", inset(QUOTA, quota)),
    ...podSections(answer),
    section(`Clusters${under}${job.state === "Pending" ? "" : ", if it were placed now"}`, inset(CLUSTERS, clusters)),
    section("Timeline", inset(TIMELINE, timeline)),
  );
}
