import { expect, onTestFinished, test } from "vitest";
import { findRuns } from "../../lib/controllers/history/find-runs.ts";
import { readTotals } from "../../lib/controllers/history/serve.ts";
import { DAY_MS, dayOf } from "../../lib/model/history/totals.ts";
import { aFolder } from "../local/berth.ts";
import { aRun, HOUR_MS, openTable } from "./builders.ts";

const TODAY_MS = Date.now() - (Date.now() % DAY_MS);
const RUNS = Array.from({ length: 60 }, (_, at) =>
  aRun(`r${at}`, TODAY_MS - at * 2 * HOUR_MS, {
    namespace: at % 3 ? "lab" : "other",
    outcome: at % 10 ? "Succeeded" : "Failed",
  }),
);

function aTable() {
  const [folder, cleanup] = [aFolder(), new AsyncDisposableStack()];
  onTestFinished(() => cleanup.disposeAsync());
  return openTable(cleanup, folder);
}

const sum = (totals, read) => totals.reduce((all, each) => all + read(each), 0);

test("writers that repeat and overlap each other count each run once", async () => {
  const table = await aTable();
  await Promise.all(
    [RUNS.slice(0, 40), RUNS.slice(20), RUNS.filter((_, at) => at % 2)].map((each) => table().store(each)),
  );
  await table().store(RUNS.slice(5, 9));
  const totals = await readTotals(table(), undefined, "2000-01-01");
  expect([sum(totals, (each) => each.runs), sum(totals, (each) => each.usage[0].seconds)]).toEqual([60, 60 * 3600]);
  expect(sum(await readTotals(table(), "other", "2000-01-01"), (each) => each.runs)).toBe(20);
  const late = aRun("late", TODAY_MS);
  expect(await table().lacking([RUNS[3], late])).toEqual([late]);
});

test("a run late in a busy hour is added to it without reading the hour's other runs", async () => {
  const table = await aTable();
  const atMinute = (minute) => aRun(`m${minute}`, TODAY_MS - HOUR_MS + minute * 60_000);
  await table().store(Array.from({ length: 52 }, (_, minute) => atMinute(minute)));
  const writer = table();
  await writer.store([atMinute(59)]);
  const [runs, tenMinutes, hours] = [3, 6, 1];
  expect(writer.itemsRead).toBe(runs + tenMinutes + hours);
  expect(sum(await readTotals(table(), undefined, "2000-01-01"), (each) => each.runs)).toBe(53);
});

test("a report reads a summary for each day and namespace, and no run", async () => {
  const table = await aTable();
  await table().store(RUNS);
  const reader = table();
  await readTotals(reader, undefined, dayOf(TODAY_MS - 2 * DAY_MS));
  expect(reader.itemsRead).toBe(5);
});

test.each([
  [undefined, {}, () => true],
  ["lab", {}, (run) => run.namespace === "lab"],
  [undefined, { outcomes: ["Failed"] }, (run) => run.outcome === "Failed"],
  ["lab", { job: "job-r7" }, (run) => run.id === "r7"],
  ["other", { job: "job-r7" }, () => false],
  [
    undefined,
    { since: RUNS[30].endedAt, until: RUNS[10].endedAt },
    (run) => RUNS.indexOf(run) > 10 && RUNS.indexOf(run) <= 30,
  ],
])("pages of %s with %j give each run once, newest first", async (namespace, filter, isWanted) => {
  const table = (await aTable())();
  // Some are still on their way to the table, and some are in both places.
  const recent = RUNS.filter((run, at) => at % 7 === 0 && (!namespace || run.namespace === namespace));
  await table.store(RUNS.filter((_, at) => at % 14));
  const found = [];
  let before: string | undefined;
  do {
    const page = await findRuns(table, namespace, { want: "runs", limit: 7, before, ...filter }, recent);
    found.push(...page.runs);
    before = page.next;
  } while (before);
  expect(found).toEqual(RUNS.filter(isWanted));
});

test("a run past its retention is not shown, although the table has yet to delete it", async () => {
  const table = (await aTable())(2);
  await table.store([aRun("old", TODAY_MS - 4 * DAY_MS), aRun("new", TODAY_MS)]);
  expect((await Array.fromAsync(table.runs("lab", undefined, {}))).map(({ id }) => id)).toEqual(["new"]);
});
