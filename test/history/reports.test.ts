import { expect, test } from "vitest";
import { workloads } from "../../lib/model/api/workload.ts";
import { packManifest, unpackManifest } from "../../lib/model/history/manifest.ts";
import { priceList, pricesOn } from "../../lib/model/history/prices.ts";
import { runsOf, withRunNoted } from "../../lib/model/history/runs-of.ts";
import { totalsOf } from "../../lib/model/history/totals.ts";
import { usageRows } from "../../lib/model/history/usage.ts";
import { batchJob } from "../../lib/model/jobs/kinds/batch-job.ts";
import { withStatus } from "../../lib/model/workload/stored-state.ts";
import { evicted, finished, released, reserved } from "../../lib/model/workload/transitions.ts";
import { countersOf } from "../../lib/scheduling/reports/counters.ts";
import { exposition } from "../../lib/scheduling/reports/metrics.ts";
import { parsePeriod } from "../../lib/tools/cli/dates.ts";
import { FOCUS_GROUPS, focusCsv, runsCsv } from "../../lib/tools/cli/output/history-tables.ts";
import { aQueue } from "../admission/builders.ts";
import { aJob } from "../support/objects.ts";
import { aRun, HOUR_MS } from "./builders.ts";

const MARCH_4 = Date.parse("2031-03-04T00:00:00Z");
const at = (seconds) => MARCH_4 + seconds * 1000;

const waiting = workloads.schema.parse({
  metadata: {
    ...{ namespace: "lab", name: "job-train", uid: "uid", creationTimestamp: "2031-03-04T00:00:00Z" },
    annotations: { "berth.dev/job": "Job.batch/train" },
  },
  spec: { podSets: [{ count: 4, template: {} }] },
});

function start(workload, seconds) {
  const podSetAssignments = [{ name: "main", count: 4, flavors: { cpu: "x86" }, resourceUsage: { cpu: "8" } }];
  const admission = { clusterQueue: "lab", podSetAssignments };
  return reserved(workload, { id: `at-${seconds}`, admission, checks: [], clusters: {} }, at(seconds));
}

function preempt(workload, seconds) {
  const stopping = evicted(
    workload,
    { reason: "Preempted", message: "Preempted for Workload a/b of it." },
    at(seconds),
  );
  return withRunNoted(stopping, released(stopping, at(seconds)), at(seconds));
}

test("each reservation is a run, which is charged for the pods that it held at each moment", () => {
  const again = start(preempt(start(waiting, 10), 110), 200);
  const halved = withRunNoted(again, withStatus(again, { reclaimablePods: [{ name: "main", count: 2 }] }), at(250));
  const brief = (run) => [run.outcome, run.by, run.queuedAt.slice(14), run.usage[0].seconds];
  expect(runsOf(halved, at(260)).map(brief).at(-1)).toEqual(["Running", undefined, "01:50Z", 8 * 50 + 4 * 10]);
  expect(runsOf(finished(halved, { reason: "Succeeded", message: "" }, at(300)), at(999)).map(brief)).toEqual([
    ["Preempted", "a/b", "00:00Z", 800],
    ["Succeeded", undefined, "01:50Z", 8 * 50 + 4 * 50],
  ]);
});

test("the notes of a job that is preempted again and again keep to their limit, and stay readable", () => {
  let workload = waiting;
  for (let round = 0; round < 80; round++) workload = preempt(start(workload, 10 * round), 10 * round + 5);
  const runs = runsOf(workload, 0);
  expect(runs.length).toBeGreaterThan(10);
  expect(runs.at(-1).endedAt).toBe("2031-03-04T00:13:15Z");
});

const report = (runs, question, queues = [], nowMs = MARCH_4 + 99 * HOUR_MS) =>
  usageRows(
    runs.flatMap((each) => totalsOf(each, nowMs)),
    { firstDay: "2031-03-01", lastDay: "2031-03-31", by: ["day"], ...question },
    queues,
    nowMs,
  );

test("a run across midnight, and one that still goes, are split among their days", () => {
  const going = aRun("going", MARCH_4 + 27 * HOUR_MS, { hours: 4, endedAt: undefined, outcome: "Running" });
  const rows = report([aRun("night", MARCH_4 + HOUR_MS, { hours: 4, gpus: 2 }), going], {}, [], MARCH_4 + 27 * HOUR_MS);
  expect(rows.map(({ group, hours, cost, runs }) => [group.day, hours, cost, runs])).toEqual([
    ["2031-03-03", 6, 12, 0],
    ["2031-03-04", 3, 6, 1],
    ["2031-03-05", 3, 6, 1],
  ]);
});

test("a queue's report has its waits, its losses and its use of quota", () => {
  const runs = ["Succeeded", "Failed", "Preempted"].map((outcome) => aRun(outcome, at(80_000), { hours: 4, outcome }));
  const queue = aQueue("lab", { flavors: { h100: { "nvidia.com/gpu": 2 } } });
  expect(report(runs, { by: ["queue"], firstDay: "2031-03-04", lastDay: "2031-03-04" }, [queue])).toMatchObject([
    { hours: 12, failedHours: 4, interruptedHours: 4, utilisation: 0.25, runs: 3, meanWaitSeconds: 60 },
  ]);
});

test("a spreadsheet gets no formula, and FOCUS's cost is its price times its quantity", () => {
  const run = aRun("a", at(8000), { gpus: 8, user: "=HYPERLINK(1)", priority: -5, message: 'say "no", @x\n+1' });
  expect(runsCsv([run]).split("\n")[1]).toMatch(
    /^lab,job-a,Job,'=HYPERLINK\(1\),main,lab,east,-5,.*"say ""no"", @x\\n\+1"/,
  );
  const [names, values] = focusCsv({ rows: report([run], { by: FOCUS_GROUPS }), currency: "EUR" }, "fleet").split("\n");
  expect(Object.fromEntries(names.split(",").map((name, column) => [name, values.split(",")[column]]))).toMatchObject({
    ...{ ListCost: "16", ListUnitPrice: "2", PricingQuantity: "8", BillingCurrency: "EUR", x_User: "'=HYPERLINK(1)" },
    ...{ ChargePeriodEnd: "2031-03-05T00:00:00Z", BillingPeriodEnd: "2031-04-01T00:00:00Z" },
  });
});

test("a histogram's buckets add up", () => {
  const text = exposition(countersOf([aRun("a", at(8000)), aRun("b", at(9000))].flatMap((each) => totalsOf(each, 0))));
  const bucket = (le) =>
    `kueue_admission_wait_time_seconds_bucket{cluster_queue="lab",le="${le}",replica_role="standalone"}`;
  for (const line of [`${bucket(40)} 0`, `${bucket(80)} 2`, `${bucket("+Inf")} 2`]) expect(text).toContain(line);
  expect(text).toContain('kueue_finished_workloads_total{cluster_queue="lab",replica_role="standalone"} 2');
});

test("a cluster's price outranks its flavor's, and a decimal comma is refused", () => {
  const priced = (name, text) => ({ metadata: { name, annotations: { "berth.dev/prices": text } } });
  const prices = priceList([priced("h100", "gpu = 4;\ncpu=.5,")], [priced("east", "h100:gpu=3, cpu=1")]);
  expect(["east", "west"].flatMap((at) => ["gpu", "cpu", "x"].map((name) => prices("h100", name, at)))).toEqual([
    3,
    1,
    undefined,
    4,
    0.5,
    undefined,
  ]);
  expect(pricesOn(priced("h100", "gpu=4,10")).problem).toContain('"10"');
});

// That day is a Tuesday.
const NOON = MARCH_4 + 12 * HOUR_MS;

test.each([
  ["7d", "2031-02-25T12:00", 0],
  [" 90M ", "2031-03-04T10:30", 0],
  ["yesterday", "2031-03-03T00:00", 24],
  ["thursday", "2031-02-27T00:00", 24],
  ["2031-02-03", "2031-02-03T00:00", 24],
  ["2031/02/03", "2031-02-03T00:00", 24],
  ["3 feb", "2031-02-03T00:00", 24],
  ["Dec 24", "2030-12-24T00:00", 24],
  ["February", "2031-02-01T00:00", 28 * 24],
  ["25/02/2031", "2031-02-25T00:00", 24],
  ["02/25/2031", "2031-02-25T00:00", 24],
  ["2031-02-03 14:00", "2031-02-03T14:00", 0],
  ["2031-02-03T14:00:00+02:00", "2031-02-03T12:00", 0],
])("%j is %s", (text, from, hours) => {
  const { fromMs, untilMs } = parsePeriod(text, NOON);
  expect([new Date(fromMs).toISOString().slice(0, 16), (untilMs - fromMs) / HOUR_MS]).toEqual([from, hours]);
});

test.each([
  ["03/02/2031", "Write 2031-03-02 or 2031-02-03"],
  ["03.02.2031", "ambiguous"],
  ["2031-02-30", "is no time"],
  ["soon, or yesterday", "is no time"],
])("%j is refused", (text, says) => {
  expect(() => parsePeriod(text, NOON)).toThrow(says);
});

test("without-env keeps no value, not even in kubectl's annotation, and a rerun has to give them", () => {
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": "hunter2" };
  const object = aJob("lab", "train", { env: [{ name: "TOKEN", value: "hunter2" }], annotations });
  const packed = packManifest({ kind: batchJob, object }, "without-env");
  expect(() => unpackManifest(packed, new Map())).toThrow("--env NAME=VALUE for TOKEN");
  const text = JSON.stringify(unpackManifest(packed, new Map([["TOKEN", "anew"]])));
  expect([text.includes("hunter2"), text.includes('"value":"anew"')]).toEqual([false, true]);
});
