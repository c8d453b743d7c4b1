import * as z from "zod";
import { DIMENSIONS, OUTCOMES } from "./choices.ts";
import { durations } from "./durations.ts";
import { type Run, run } from "./run.ts";
import type { Total } from "./totals.ts";

// The body of `POST /history`, and its answers.

export const MAX_RUNS_IN_A_PAGE = 1000;
export type Dimension = (typeof DIMENSIONS)[number];

const name = z.string().regex(/^[a-z0-9][a-z0-9.-]{0,252}$/, "is not a Kubernetes name");
const time = z.iso.datetime({ precision: 0 });

const filter = z.object({
  /** A ClusterQueue or a LocalQueue. */
  queue: z.string().optional(),
  user: z.string().optional(),
  cluster: z.string().optional(),
  outcomes: z.array(z.enum(OUTCOMES)).optional(),
});
export type Filter = z.infer<typeof filter>;

export const passes = ({ queue, user, cluster, outcomes }: Filter, each: Run | Total): boolean =>
  (!queue || each.clusterQueue === queue || each.queue === queue) &&
  (!user || each.user === user) &&
  (!cluster || each.cluster === cluster) &&
  (!outcomes || outcomes.includes(each.outcome));

const runsQuestion = filter.extend({
  want: z.literal("runs"),
  job: name.optional(),
  /** Of its end. */
  since: time.optional(),
  until: time.optional(),
  limit: z.int().min(1).max(MAX_RUNS_IN_A_PAGE).default(MAX_RUNS_IN_A_PAGE),
  /** The `next` of the page before. */
  before: z.string().max(64).optional(),
});
export type RunsQuestion = z.infer<typeof runsQuestion>;

const usageQuestion = filter.extend({
  want: z.literal("usage"),
  firstDay: z.iso.date(),
  lastDay: z.iso.date(),
  by: z.array(z.enum(DIMENSIONS)).max(DIMENSIONS.length),
  resource: z.string().optional(),
});
export type UsageQuestion = z.infer<typeof usageQuestion>;

const manifestQuestion = z.object({ want: z.literal("manifest"), job: name });

/** How long the last jobs took. Who may see all namespaces can name some, and else gets those with unfinished jobs. */
const durationsQuestion = z.object({ want: z.literal("durations"), namespaces: z.array(name).optional() });

export const historyQuestion = z.discriminatedUnion("want", [
  runsQuestion,
  usageQuestion,
  manifestQuestion,
  durationsQuestion,
]);
export type HistoryQuestion = z.input<typeof historyQuestion>;

/** `request` names a HistoryRequest in `namespace`. One in Berth's own namespace opens all of them. */
export const historyInquiry = z.object({
  namespace: name,
  request: name,
  key: z.string().max(128),
  question: historyQuestion,
});
export type HistoryInquiry = z.infer<typeof historyInquiry>;

const usageRow = z.object({
  group: z.partialRecord(z.enum(DIMENSIONS), z.string()),
  /** The runs and waits are those of the group, and so the same in each of its rows. */
  runs: z.number(),
  meanWaitSeconds: z.number().optional(),
  longestWaitSeconds: z.number().optional(),
  resource: z.string().optional(),
  /** Core-hours, GiB-hours or piece-hours. */
  hours: z.number(),
  /** Those of runs that were preempted or evicted. */
  interruptedHours: z.number(),
  failedHours: z.number(),
  cost: z.number().optional(),
  /** By queue, the hours as a fraction of what its present nominal quota would have given. */
  utilisation: z.number().optional(),
});
export type UsageRow = z.infer<typeof usageRow>;

export const historyAnswers = {
  runs: z.object({ runs: z.array(run), next: z.string().optional() }),
  usage: z.object({ firstDay: z.string(), lastDay: z.string(), currency: z.string(), rows: z.array(usageRow) }),
  durations: z.object({ durations }),
  manifest: z.object({ manifest: z.string().optional() }),
};
export type HistoryAnswer<Want extends HistoryQuestion["want"]> = z.infer<(typeof historyAnswers)[Want]>;
