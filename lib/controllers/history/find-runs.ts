import { inParallel } from "../../clients/async.ts";
import type { HistoryTable } from "../../clients/aws/history-table.ts";
import { type HistoryAnswer, passes, type RunsQuestion } from "../../model/history/questions.ts";
import { distinctRuns, newestFirst, positionOf, type Run } from "../../model/history/run.ts";

const QUERIES_AT_ONCE = 8;
/** API Gateway waits for 30 s. */
const SEARCH_MS = 12_000;
const DAY_LENGTH = "2030-01-31".length;

/** The days that have such runs, newest first, each with the namespaces that do. */
async function* daysWithRuns(table: HistoryTable, namespace: string | undefined, question: RunsQuestion, to: string) {
  let current = { day: "", namespaces: [] as string[] };
  const range = { from: question.since?.slice(0, DAY_LENGTH), to: to.slice(0, DAY_LENGTH) };
  for await (const summary of table.days(namespace, range)) {
    if (!summary.totals.some((each) => passes(question, each))) continue;
    if (current.day && summary.day !== current.day) yield current;
    if (summary.day !== current.day) current = { day: summary.day, namespaces: [] };
    current.namespaces.push(summary.namespace);
  }
  if (current.day) yield current;
}

/** A page of runs, newest first. `recent` are those that the table may lack. It may be short, and still have a `next`. */
export async function findRuns(
  table: HistoryTable,
  namespace: string | undefined,
  question: RunsQuestion,
  recent: readonly Run[],
): Promise<HistoryAnswer<"runs">> {
  const { job, since = "", until = "~", before = "~", limit } = question;
  const [to = before] = [until, before].sort();
  const isWanted = (run: Run) =>
    positionOf(run) >= since && positionOf(run) < to && (!job || run.job === job) && passes(question, run);
  const stored: Run[] = [];
  async function read(own: string, from: string, upTo: string): Promise<void> {
    let count = 0;
    for await (const run of table.runs(own, job, { from: from > since ? from : since, to: upTo < to ? upTo : to })) {
      if (isWanted(run) && stored.push(run) && ++count > limit) return;
    }
  }

  let searchedTo = "";
  if (job && namespace) await read(namespace, "0", to);
  else {
    const endMs = Date.now() + SEARCH_MS;
    for await (const { day, namespaces } of daysWithRuns(table, namespace, question, to)) {
      await inParallel(namespaces, QUERIES_AT_ONCE, (each) => read(each, day, `${day}~`));
      if (stored.length <= limit && Date.now() < endMs) continue;
      searchedTo = day;
      break;
    }
  }
  const found = distinctRuns([...recent.filter((each) => isWanted(each) && positionOf(each) >= searchedTo), ...stored]);
  const runs = found.sort(newestFirst).slice(0, limit);
  const last = runs.at(-1);
  return { runs, next: last && found.length > limit ? positionOf(last) : searchedTo || undefined };
}
