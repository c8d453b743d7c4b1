import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { get } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { load } from "js-yaml";
import { afterAll, beforeAll, expect, test } from "vitest";
import { hashOf, historyRequests, runBatches } from "../../lib/model/api/berth.ts";
import { budgets } from "../../lib/model/api/budget.ts";
import { configMaps } from "../../lib/model/api/core.ts";
import { localQueues, resourceFlavors, workloadPriorityClasses } from "../../lib/model/api/kueue.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { connectToApi } from "../../lib/tools/insight/api.ts";
import { commandOn, kubeconfigWith } from "../cli/acting.ts";
import { startFleet } from "../support/fleet.ts";
import { jobs, scene } from "../support/index.ts";

const directory = mkdtempSync(join(tmpdir(), "berth-test-"));
let [fleet, isTableDown] = [undefined, false];

async function start() {
  fleet = await startFleet({ directory, workers: 1, schedules: false, intercept: { failsTable: () => isTableDown } });
}
beforeAll(start);
afterAll(async () => {
  await fleet.stop();
  rmSync(directory, { recursive: true, force: true });
});

async function stage() {
  const s = await scene(fleet);
  const berth = commandOn(fleet.manager.kubeconfig, "-n", s.namespace);
  const json = async (line) => JSON.parse((await berth(`${line} -o json`)).stdout);
  const ended = (count) =>
    s.eventually(`${count} runs have ended`, async () => {
      const runs = (await json("history")).runs.filter(({ endedAt }) => endedAt);
      return runs.length >= count && runs;
    });
  return { ...s, berth, json, ended };
}

const waitingBatches = async () => (await fleet.manager.client.list(runBatches)).items.length;

test("each run is recorded once, with its submitter, its preemptor or canceller, and its cost", async () => {
  const s = await stage();
  const annotations = { "berth.dev/prices": "cpu=3600" };
  await s.manager.client.patch(resourceFlavors, { name: s.namespace }, { metadata: { annotations } });
  await s.create(workloadPriorityClasses, { metadata: { name: s.namespace }, value: 9 });
  await s.queue({ quota: { cpu: "2" }, spec: { preemption: { withinClusterQueue: "LowerPriority" } } });
  await s.submit("low", { requests: { cpu: "2" }, annotations: { "berth.dev/submitter": "someone-else" } });
  await s.running("low");
  expect((await s.json("history")).runs).toMatchObject([{ job: "low", outcome: "Running", cluster: "worker-1" }]);
  await s.submit("never", { requests: { cpu: "3" } });
  await s.reaches("never", "QuotaReserved", "False");
  await s.berth("cancel never");
  await s.submit("high", { labels: { [KUEUE.priorityClass]: s.namespace } });
  await s.endPods("high", "Failed");
  await s.running("low");
  expect((await s.berth("why low")).stdout).toMatch(/Attempts\n.*\n +Running .*\n +Preempted /);
  await s.endPods("low");

  const before = await s.ended(4);
  for (const _ of [1, 2]) await s.invoke("record-runs");
  const { runs } = await s.json("history");
  expect([runs, await waitingBatches()]).toEqual([before, 0]);
  const [{ user }] = runs;
  expect([undefined, "someone-else"]).not.toContain(user);
  expect(
    runs.map((run) => [run.job, run.outcome, run.by?.replace(/-\w{5}$/, ""), run.user, !!run.startedAt]).sort(),
  ).toEqual([
    ["high", "Failed", undefined, user, true],
    ["low", "Preempted", `${s.namespace}/job-high`, user, true],
    ["low", "Succeeded", undefined, user, true],
    ["never", "Cancelled", user.replace(/-\w{5}$/, ""), user, false],
  ]);
  const seconds = runs.reduce((sum, run) => sum + (run.usage[0]?.seconds ?? 0), 0);
  const [row] = (await s.json("usage --since 1d --by namespace")).rows;
  expect(row).toMatchObject({ runs: 4, hours: expect.closeTo(seconds / 3600, 8), cost: expect.closeTo(seconds, 5) });
  expect((await s.berth("history --outcome failed,CANCELLED")).stdout.split("\n")).toHaveLength(4);
  expect((await s.berth("why never")).stdout).toContain(`Its job was deleted by ${user}.`);
  expect((await s.berth("get jobs never")).stdout).toContain("Cancelled");
});

test("one namespace's user reads its runs, and no other's", async () => {
  const [own, other] = [await stage(), await stage()];
  for (const s of [own, other]) {
    await s.queue();
    await s.submit("train");
    await s.endPods("train");
    await s.ended(1);
  }
  const { rules } = await own.manager.client.json("GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles/berth-logs");
  const berth = commandOn(await kubeconfigWith(own, "researcher", rules));
  const seen = async (line) => JSON.parse((await berth(`${line} -o json`)).stdout);
  for (const _ of ["from the manager", "from the table"]) {
    await own.eventually("she has her role", () => seen("history"));
    expect((await seen("history -A")).runs.map(({ namespace }) => namespace)).toEqual([own.namespace]);
    expect((await seen("usage -A --since 1d --by namespace")).rows.map(({ group }) => group.namespace)).toEqual([
      own.namespace,
    ]);
    await own.invoke("record-runs");
  }
  expect(await berth(`history -n ${other.namespace}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("You may not"),
  });

  await own.create(historyRequests, { metadata: { name: "mine" }, spec: { keyHash: hashOf("key") } });
  const api = connectToApi({ apiUrl: fleet.apiUrl, apiCaBundle: Buffer.from(fleet.apiCertificate).toString("base64") });
  const ask = (namespace, key) =>
    api.call("POST", "/history", { body: { namespace, request: "mine", key, question: { want: "runs" } } });
  await ask(own.namespace, "key");
  for (const wrong of [
    [other.namespace, "key"],
    ["kueue-system", "key"],
    [own.namespace, "guess"],
  ])
    await expect(ask(...wrong)).rejects.toThrow("403");
});

test("jobs that come at once never overdraw a budget, and what they leave unused comes back", async () => {
  const s = await stage();
  const clusterQueue = await s.queue({ quota: { cpu: "20" }, dispatch: false });
  await s.create(budgets, {
    metadata: { name: s.namespace },
    spec: { clusterQueue, hours: { cpu: 3.5 }, period: "Year" },
  });
  await expect(s.create(budgets, { metadata: { name: "none" }, spec: { cost: 1 } })).rejects.toThrow(
    "clusterQueue or cohort",
  );
  await s.eventually(
    "it has a balance",
    async () => (await s.manager.client.get(budgets, { name: s.namespace })).status,
  );
  const names = Array.from({ length: 10 }, (_, at) => `job-${at}`);
  await Promise.all(names.map((name) => s.submit(name, { labels: { [KUEUE.maxExecutionSeconds]: "3600" } })));
  const settled = (held) =>
    s.eventually(`${held} jobs are held`, async () => {
      const all = (await Promise.all(names.map(s.workload))).map((each) => JSON.stringify(each?.status ?? {}));
      const running = names.filter((_, at) => all[at].includes('"admission":') && !all[at].includes('"Finished"'));
      return (
        all.filter((each) => each.includes("OverBudget")).length <= held &&
        all.every((each) => each !== "{}") &&
        running.length >= 3 &&
        running
      );
    });
  const first = await settled(7);
  expect(first).toHaveLength(3);
  const held = names.find((name) => !first.includes(name));
  expect((await s.berth(`why ${held}`)).stdout).toMatch(
    /renews at \d{4}-01-01T00:00:00Z. Its balance is 0.[45]\d* hours of cpu/,
  );
  expect((await s.berth("doctor")).stdout).toMatch(new RegExp(`History +OK[^]*Budget ${s.namespace} +OK`));
  await s.endPods(first[0]);
  expect(await settled(6)).toHaveLength(3);
  const { status } = await s.manager.client.get(budgets, { name: s.namespace });
  expect([status.perHour.cpu, status.spent.cpu > 0, status.balance.cpu > 0]).toEqual([3, true, true]);
});

test("a LocalQueue that has used less goes first, although its job is newer", async () => {
  const s = await stage();
  const data = { [KUEUE.configKey]: "admissionFairSharing: { usageHalfLifeTime: 1h }" };
  await s.create(configMaps, { metadata: { namespace: "kueue-system", name: KUEUE.configMap }, data });
  const spec = { admissionScope: { admissionMode: "UsageBasedAdmissionFairSharing" } };
  const clusterQueue = await s.queue({ quota: { cpu: "1" }, dispatch: false, spec });
  await s.create(localQueues, { metadata: { name: "light" }, spec: { clusterQueue } });
  await s.submit("first");
  await s.eventually("its penalty is stored", async () => {
    const { status } = await s.manager.client.get(localQueues, { namespace: s.namespace, name: "main" });
    return Number(status.fairSharing.admissionFairSharingStatus.consumedResources.cpu) > 0.05;
  });
  for (const [name, queue] of [
    ["older", "main"],
    ["newer", "light"],
  ]) {
    await s.submit(name, { queue });
    await s.reaches(name, "QuotaReserved", "False");
  }
  await s.endPods("first");
  await s.running("newer");
  expect((await s.workload("older")).status.admission).toBeUndefined();
});

test("Prometheus scrapes with its token all that the dashboard, the alerts and the manual name", async () => {
  const s = await stage();
  const clusterQueue = await s.queue();
  await s.create(budgets, { metadata: { name: s.namespace }, spec: { clusterQueue, cost: 1 } });
  await s.submit("train");
  await s.endPods("train");
  await s.ended(1);
  await s.invoke("record-runs");
  const [job] = load((await commandOn(fleet.manager.kubeconfig)("metrics --scrape-config")).stdout).scrape_configs;
  const scrape = (token) =>
    new Promise((resolve) => {
      const options = { ca: job.tls_config.ca, headers: { authorization: `Bearer ${token}` } };
      get(`https://${job.static_configs[0].targets[0]}/metrics`, options, resolve);
    });
  expect((await scrape("guess")).resume().statusCode).toBe(403);
  const lines = await text(await scrape(job.authorization.credentials));
  expect(lines).toContain(
    `kueue_admitted_workloads_total{cluster_queue="${clusterQueue}",replica_role="standalone"} 1`,
  );
  const shipped = ["examples/monitoring/grafana.json", "examples/monitoring/alerts.yml", "docs/monitoring.md"]
    .map((file) => readFileSync(file, "utf8"))
    .join();
  expect(
    shipped
      .match(/\b(kueue|berth)_[a-z]\w+/g)
      .filter((name) => !lines.includes(`# TYPE ${name.replace(/_bucket$/, "")} `)),
  ).toEqual([]);
});

test("a job that ends while the table is down goes by its TTL, and can be rerun after a restart", async () => {
  const { namespace, ...s } = await stage();
  await s.queue();
  isTableDown = true;
  await s.submit("brief", { spec: { ttlSecondsAfterFinished: 0 }, env: [{ name: "SEED", value: "1" }] });
  await s.endPods("brief");
  await s.eventually("all of it is gone", async () => !(await s.job("brief")) && !(await s.workload("brief")));
  await expect(s.invoke("record-runs")).rejects.toThrow("history table");
  expect((await s.berth("history")).stderr).toContain("Runs wait on the manager");
  isTableDown = false;
  await s.invoke("record-runs");
  expect(await waitingBatches()).toBe(0);

  await fleet.stop();
  await start();
  const berth = commandOn(fleet.manager.kubeconfig);
  const { runs } = JSON.parse((await berth("history -A -o json")).stdout);
  expect(runs.filter((run) => run.namespace === namespace)).toMatchObject([
    { job: "brief", cluster: "worker-1", outcome: "Succeeded", resources: { cpu: "1" } },
  ]);
  expect((await berth(`rerun -n ${namespace} brief --name again --env SEED=2`)).stdout).toContain("submitted");
  const copy = await s.eventually("it runs again", () =>
    fleet.workers[0].client.get(jobs, { namespace, name: "again" }),
  );
  expect(copy.spec.template.spec.containers[0].env).toEqual([{ name: "SEED", value: "2" }]);
});
