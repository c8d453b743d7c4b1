import { expect, test } from "vitest";
import { budgets, periodOf } from "../../lib/model/api/budget.ts";
import { configMaps } from "../../lib/model/api/core.ts";
import { localQueues } from "../../lib/model/api/kueue.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { Balances } from "../../lib/scheduling/admission/budgets.ts";
import { sampler } from "../../lib/scheduling/admission/past-use.ts";
import { aQueue as aClusterQueue, aHolder } from "../admission/builders.ts";
import { aCatalog } from "../dashboard/in-memory.ts";
import { aJob, aQueue, BASICS, planOf, together } from "../insight/planning.ts";

const document = (apiVersion, kind, name, rest, annotations = {}) =>
  `${JSON.stringify({ apiVersion, kind, metadata: { name, annotations }, ...rest })}\n`;
const aBudget = (spec) => document("berth.dev/v1alpha1", "Budget", "team", { spec });
const forHours = (name, cpu, hours, queue = "main") =>
  aJob(name, cpu, { queue, label: `${KUEUE.maxExecutionSeconds}: "${hours * 3600}"` });
const started = ({ outcomes, mistakes }) =>
  mistakes.length
    ? mistakes
    : Object.keys(outcomes)
        .filter((name) => outcomes[name] === "Starts")
        .sort();

const THREE = [forHours("a", 2, 2), forHours("b", 2, 2), forHours("c", 2, 2), forHours("d", 1, 2), aJob("endless", 1)];

test.each([
  ["Hold", ["a", "b", "d"]],
  ["IdleOnly", ["a", "b", "c", "d", "endless"]],
  ["Warn", ["a", "b", "c", "d", "endless"]],
])("of jobs that come together, %s starts %j", async (action, names) => {
  const budget = aBudget({ clusterQueue: "main", hours: { cpu: 10 }, action });
  expect(started(await planOf(together(BASICS, aQueue("main", 20), budget, ...THREE)))).toEqual(names);
});

test("a held job is told the balance and the day of renewal", async () => {
  const plan = await planOf(
    together(BASICS, aQueue("main", 20), aBudget({ clusterQueue: "main", hours: { cpu: 10 } }), ...THREE),
  );
  const about = (name) => JSON.stringify(plan.jobs.find((each) => each.name === name));
  expect(about("c")).toMatch(
    /comes to 4 hours of cpu.*renews at \d{4}-\d\d-01T00:00:00Z. Its balance is 0[\d.]* hours of cpu/,
  );
  expect(about("endless")).toContain("has no time limit");
});

test("a job that IdleOnly does not cover neither passes one that waits nor preempts", async () => {
  const queue = aQueue("main", 4, "preemption: { withinClusterQueue: LowerPriority }");
  const setup = together(BASICS, queue, aBudget({ clusterQueue: "main", hours: { cpu: 10 }, action: "IdleOnly" }));
  const urgent = aJob("urgent", 4, { label: `${KUEUE.priorityClass}: urgent` });
  expect(
    started(await planOf(setup, forHours("runs", 3, 1), together(forHours("waits", 2, 1), aJob("small", 1), urgent))),
  ).toEqual(["runs"]);
});

test("a cohort's budget of money is shared by its queues, at the flavor's price", async () => {
  const flavor = document("kueue.x-k8s.io/v1beta2", "ResourceFlavor", "general", {}, { "berth.dev/prices": "cpu=5" });
  const queues = ["x", "z"].map((name) => aQueue(name, 9, "cohortName: all"));
  const setup = together(flavor, ...queues, aBudget({ cohort: "all", cost: 25 }), forHours("a", 2, 2, "x"));
  expect(started(await planOf(setup, together(forHours("b", 1, 2, "z"), forHours("c", 1, 1, "z"))))).toEqual([
    "a",
    "c",
  ]);
});

test.each([
  ["Day", "2031-03-04", "2031-03-05"],
  ["Week", "2031-03-03", "2031-03-10"],
  ["Quarter", "2031-01-01", "2031-04-01"],
  ["Year", "2031-01-01", "2032-01-01"],
])("a %s runs from %s to %s", (period, ...days) => {
  expect(Object.values(periodOf({ spec: { period } }, Date.parse("2031-03-04T12:00Z")))).toEqual(days.map(Date.parse));
});

test.each([
  ["2031-03-31T23:00Z", 50 + 2 * 3],
  ["2031-04-01T02:00Z", 2 * 2],
])("the meter at %s shows %d", (now, spent) => {
  const status = {
    meteredAt: "2031-03-31T20:00:00Z",
    renewsAt: "",
    spent: { cpu: 50 },
    perHour: { cpu: 2 },
    balance: {},
  };
  const budget = budgets.schema.parse({ metadata: {}, spec: { clusterQueue: "a", hours: { cpu: 100 } }, status });
  const [[, due]] = new Balances(aCatalog({ budgets: [budget] }), [], Date.parse(now)).due();
  expect(due).toMatchObject({ spent: { cpu: spent }, perHour: { cpu: 0 }, balance: { cpu: 100 - spent } });
});

const BY_USE = { admissionMode: "UsageBasedAdmissionFairSharing" };
const data = { [KUEUE.configKey]: "admissionFairSharing: { usageHalfLifeTime: 1h }" };
const CONFIGURED = document("v1", "ConfigMap", KUEUE.configMap, { data });

test("Kueue's example: 8 CPUs that are held for one half-life give 4, and half of their entry penalty", () => {
  let queue = localQueues.schema.parse({ metadata: { namespace: "lab", name: "main" }, spec: { clusterQueue: "lab" } });
  const holder = aHolder("train", "lab", { cpu: 8, reservedAt: 1000 });
  holder.workload.spec = { queueName: "main" };
  const flavorsUsage = [{ name: "default", resources: [{ name: "cpu", total: "8" }] }];
  const consumed = [2000, 2000 + 3_600_000].map((nowMs) => {
    const catalog = aCatalog({
      localQueues: [queue],
      clusterQueues: [aClusterQueue("lab", { cpu: 8, admissionScope: BY_USE })],
      configMaps: [configMaps.schema.parse({ metadata: { name: KUEUE.configMap }, data })],
    });
    queue = { ...queue, status: sampler(catalog, [holder], nowMs)(queue, { ...queue.status, flavorsUsage }) };
    return Number(queue.status.fairSharing.admissionFairSharingStatus.consumedResources.cpu).toFixed(3);
  });
  expect(consumed).toEqual(["0.449", "4.225"]);
});

const SHARED = together(
  BASICS,
  aQueue("main", 4, `admissionScope: ${JSON.stringify(BY_USE)}\n  preemption: { withinClusterQueue: LowerPriority }`),
  document("kueue.x-k8s.io/v1beta2", "LocalQueue", "light", { spec: { clusterQueue: "main" } }),
);
const many = (queue, count) => Array.from({ length: count }, (_, at) => aJob(`${queue}-${at}`, 1, { queue }));

test.each([
  [true, ["light-0", "light-1", "main-0", "main-1"]],
  [false, ["main-0", "main-1", "main-2", "main-3"]],
])("with admissionFairSharing %s, LocalQueues start %j", async (isOn, names) => {
  expect(
    started(await planOf(together(...(isOn ? [CONFIGURED] : []), SHARED, ...many("main", 4), ...many("light", 4)))),
  ).toEqual(names);
});

test("the LocalQueue that has used most loses the first victim", async () => {
  const urgent = aJob("urgent", 1, { queue: "light", label: `${KUEUE.priorityClass}: urgent` });
  const { outcomes } = await planOf(together(CONFIGURED, SHARED, ...many("main", 3)), many("light", 1)[0], urgent);
  expect(Object.keys(outcomes).filter((name) => outcomes[name] === "Preempted")).toEqual([
    expect.stringMatching(/^main/),
  ]);
});

test.each([
  ["true", "z-0"],
  ["false", "x-late"],
])("with weigh-past-use %s, the last of a cohort's quota goes to %s", async (isOn, name) => {
  const cohort = document("kueue.x-k8s.io/v1beta2", "Cohort", "all", {}, { "berth.dev/weigh-past-use": isOn });
  const queues = Object.entries({ lender: 3, x: 0, z: 0 }).map(([queue, cpu]) => aQueue(queue, cpu, "cohortName: all"));
  const setup = together(BASICS, CONFIGURED, cohort, ...queues, ...many("x", 2));
  expect(started(await planOf(setup, together(aJob("x-late", 1, { queue: "x" }), ...many("z", 1))))).toEqual([
    "x-0",
    "x-1",
    name,
  ]);
});
