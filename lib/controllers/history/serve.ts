import { readDurations } from "../../clients/aws/history-durations.ts";
import { type HistoryTable, historyTable } from "../../clients/aws/history-table.ts";
import { AwsError } from "../../clients/aws/services/calls.ts";
import { authorise, type Scope } from "../../clients/lambda/authorise.ts";
import { HttpError } from "../../clients/lambda/on-request.ts";
import { withCosts } from "../../clients/manager/run-batches.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { runBatches } from "../../model/api/berth.ts";
import { clusterQueues } from "../../model/api/kueue.ts";
import { MARK } from "../../model/api/names.ts";
import { workloadOutlines } from "../../model/api/outline.ts";
import { workloads } from "../../model/api/workload.ts";
import type { HistoryAnswer, HistoryInquiry, UsageQuestion } from "../../model/history/questions.ts";
import { distinctRuns, newestFirst, type Run, readRuns } from "../../model/history/run.ts";
import { runsOf } from "../../model/history/runs-of.ts";
import { type Total, totalsOf } from "../../model/history/totals.ts";
import { usageRows } from "../../model/history/usage.ts";
import { UNFINISHED } from "../../model/workload/phase.ts";
import { findRuns } from "./find-runs.ts";

/** A Lambda function answers with 6 MB at most. */
const MAX_ROWS = 15_000;

/** The runs that may not be in the table yet. They are read in the order in which a run moves on, so none slips by. */
async function readRecent({ manager, parameters }: ManagerAccess, namespace: Scope, nowMs: number) {
  const live = await manager.list(workloadOutlines, { namespace, labelSelector: UNFINISHED });
  const labelSelector = namespace && `${MARK.namespace}=${namespace}`;
  const batches = await manager.list(runBatches, { namespace: parameters.namespace, labelSelector });
  const manifests = new Map<string, string | undefined>();
  const runs = [
    ...live.items.map((each) => ({ own: runsOf(each, nowMs), manifest: each.metadata.annotations?.[MARK.manifest] })),
    ...batches.items.map(({ spec }) => ({ own: readRuns(spec.runs) ?? [], manifest: spec.manifest })),
  ].flatMap(({ own, manifest }) => {
    if (own[0]) manifests.set(own[0].workloadUid, manifest);
    return own;
  });
  return { runs: distinctRuns(runs), manifests };
}

/** A run counts in the summaries of the day on which it ended, so all later days are read too. */
export async function readTotals(table: HistoryTable, namespace: Scope, firstDay: string): Promise<Total[]> {
  return (await Array.fromAsync(table.days(namespace, { from: firstDay }))).flatMap(({ totals }) => totals);
}

async function reportUsage(access: ManagerAccess, table: HistoryTable, namespace: Scope, question: UsageQuestion) {
  const { firstDay, lastDay } = question;
  // The summaries come first, so that a run which joins them meanwhile is not counted twice.
  const stored = await readTotals(table, namespace, firstDay);
  const nowMs = Date.now();
  const recent: Run[] = await withCosts(access, await table.lacking((await readRecent(access, namespace, nowMs)).runs));
  const { items: queues } = await access.manager.list(clusterQueues);
  const rows = usageRows([...stored, ...recent.flatMap((each) => totalsOf(each, nowMs))], question, queues, nowMs);
  if (rows.length > MAX_ROWS)
    throw new HttpError(
      413,
      `The report has ${rows.length} rows, and may have ${MAX_ROWS}. Ask for fewer days or groups.`,
    );
  return { firstDay, lastDay, currency: access.parameters.currency, rows } satisfies HistoryAnswer<"usage">;
}

async function answer(access: ManagerAccess, namespace: Scope, question: HistoryInquiry["question"]): Promise<object> {
  const table = historyTable(access.parameters.historyDays);
  if (question.want === "usage") return reportUsage(access, table, namespace, question);
  if (question.want === "durations") {
    const withLiveJobs = async () =>
      (await access.manager.listMetadata(workloads, { labelSelector: UNFINISHED })).map((each) => each.namespace ?? "");
    const namespaces = namespace ? [namespace] : (question.namespaces ?? (await withLiveJobs()));
    return { durations: await readDurations(access, table, namespaces) };
  }
  const { runs, manifests } = await readRecent(access, namespace, Date.now());
  if (question.want === "runs") return findRuns(table, namespace, question, await withCosts(access, runs));
  if (!namespace) throw new HttpError(400, "A job's name needs its namespace.");
  const [last] = runs.filter(({ job }) => job === question.job).sort(newestFirst);
  return { manifest: last ? manifests.get(last.workloadUid) : await table.manifest(namespace, question.job) };
}

/** Answers a question about the runs of the namespace in which its HistoryRequest is. */
export async function serveHistory(access: ManagerAccess, inquiry: HistoryInquiry): Promise<object> {
  return answer(access, await authorise(access, inquiry), inquiry.question).catch((error: unknown) => {
    throw error instanceof AwsError ? new HttpError(502, error.message) : error;
  });
}
