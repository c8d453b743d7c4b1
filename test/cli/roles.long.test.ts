import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { configMaps, pods } from "../../lib/model/api/core.ts";
import { resourceFlavors, workloadPriorityClasses } from "../../lib/model/api/kueue.ts";
import { KUEUE, MARK, OPTION } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { withConditions } from "../../lib/model/workload/stored-state.ts";
import { berth as startBerth } from "../local/berth.ts";
import { scene, startFleet } from "../support/index.ts";
import { commandAs, commandOn, kubeconfigWith } from "./acting.ts";

let fleet;
beforeAll(async () => {
  fleet = await startFleet({ workers: 1, nodes: true, schedules: false });
  await fleet.invoke("sweep");
});
afterAll(() => fleet?.stop());

const FOR_LONG = { podAnnotations: { "berth.dev/sandbox-seconds": "600" } };
const GPUS = { cpu: "16", "nvidia.com/gpu": "8" };
const json = async (berth, line) => JSON.parse((await berth(`${line} -o json`)).stdout);
const failure = (words) => ({ code: 1, stderr: expect.stringContaining(words) });

test("a researcher with edit follows the README", async () => {
  const s = await scene(fleet);
  await s.queue({ quota: GPUS });
  const tolerations = [{ key: "nvidia.com/gpu", operator: "Exists" }];
  await s.manager.client.patch(resourceFlavors, { name: s.namespace }, { spec: { tolerations } });
  const berth = await commandAs(s, "edit");
  const [, block] = /As a researcher.*?```sh\n(.*?)```/s.exec(readFileSync("README.md", "utf8"));
  const printed = {};
  for (const line of block.trim().split("\n")) {
    const words = line.replace(/^berth | *#.*/g, "");
    const { code, stdout, stderr } = await berth(words);
    expect([line, code, stderr]).toEqual([line, 0, expect.not.stringMatching(/may not|forbidden/i)]);
    printed[words.split(" ")[0]] = stdout;
  }
  expect(printed).toMatchObject({
    get: expect.stringContaining("main"),
    run: expect.stringContaining("train submitted"),
    why: expect.stringContaining("train"),
    logs: expect.stringMatching(/\w/),
    wait: expect.stringContaining("Succeeded"),
    history: expect.stringMatching(/train .*Succeeded/),
  });
  const [, again] = /\/(train-\w+) submitted/.exec(printed.rerun);
  expect((await berth(`wait ${again}`)).code).toBe(0);
  const { spec, metadata } = await s.job(again);
  expect([spec.template.spec.containers[0], metadata.labels[KUEUE.maxExecutionSeconds]]).toMatchObject([
    { command: ["python", "train.py"], resources: { limits: { "nvidia.com/gpu": "2" } } },
    "7200",
  ]);
});

test.each([
  ["view", { position: undefined, changesJobs: false, changesQueues: false }],
  ["edit", { position: 1, changesJobs: true, changesQueues: false }],
  ["admin", { position: 1, changesJobs: true, changesQueues: true }],
])("with %s, each command works or names the right that it lacks", async (role, may) => {
  const [s, other] = [await scene(fleet), await scene(fleet)];
  await s.queue({ quota: { cpu: "1" } });
  await s.submit("first", FOR_LONG);
  await s.reaches("first", "PodsReady");
  await s.submit("second", FOR_LONG);
  await s.reaches("second", "QuotaReserved", "False");
  await s.create(workloadPriorityClasses, { metadata: { name: s.namespace }, value: 5 });
  const berth = await commandAs(s, role);

  const { items } = await json(berth, "get jobs second");
  expect([items[0].state, items[0].position]).toEqual(["Pending", may.position]);
  expect((await berth("get priorities")).stdout).toContain(s.namespace);
  const { stdout } = await berth("why second");
  expect(stdout.includes("Wait for jobs to free another 1 cpu")).toBe(may.position !== undefined);
  for (const line of ["get jobs", "get queues", "history", "logs first"])
    expect(await berth(`${line} -n ${other.namespace}`)).toMatchObject(failure("may not"));

  const outcomeOf = (isAllowed) => (isAllowed ? { code: 0 } : failure("may not"));
  for (const line of [
    "logs first",
    "history",
    `prioritize second --class ${s.namespace}`,
    "stop second",
    ...(may.changesJobs ? ["resume second"] : []),
    "run --name third example.com/task",
    "cancel --state pending",
  ])
    expect([line, await berth(line)]).toMatchObject([line, outcomeOf(may.changesJobs)]);
  expect(await berth("close localqueue/main")).toMatchObject(outcomeOf(may.changesQueues));
  expect(await berth("cordon worker-1")).toMatchObject(failure("may not"));
  expect([Boolean(await s.job("first")), Boolean(await s.job("second"))]).toEqual([true, !may.changesJobs]);
});

test("an operator sees the whole fleet, and drains a worker by a deadline", async () => {
  const s = await scene(fleet);
  await s.queue();
  await s.submit("train", FOR_LONG);
  await s.reaches("train", "PodsReady");
  const berth = await commandAs(s, "berth-operator", "Cluster");
  expect((await berth("get clusters")).stdout).toContain("worker-1");
  expect((await berth("drain worker-1 --dry-run")).stderr).toContain(`(${s.namespace}/train) can run nowhere else`);

  expect((await berth("drain worker-1 --deadline 1h")).code).toBe(0);
  await s.handle("reconcile-cluster", { type: "ClusterChanged", name: "worker-1" });
  expect((await json(berth, "get jobs train")).items[0].state).toBe("Running");
  const drainAt = "2020-01-01T00:00:00Z";
  await s.manager.client.patch(workerClusters, { name: "worker-1" }, { spec: { drainAt } });
  await s.gone("train");
  expect((await berth("uncordon worker-1")).code).toBe(0);
  await s.running("train");
});

test("a denied list and a wrong class are failures, and a class is kept to its namespaces", async () => {
  const s = await scene(fleet);
  await s.queue();
  const rules = [{ apiGroups: [KUEUE.group], resources: ["workloads"], verbs: ["list"] }];
  const narrow = commandOn(await kubeconfigWith(s, "narrow", rules));
  await expect.poll(() => narrow("get queues")).toMatchObject(failure("You may not list LocalQueues"));

  const metadata = { name: s.namespace, annotations: { [OPTION.namespaces]: "production, staging" } };
  await s.create(workloadPriorityClasses, { metadata, value: 100 });
  await s.submit("eager", { labels: { [KUEUE.priorityClass]: s.namespace } });
  await s.reaches("eager", "QuotaReserved", "False");
  const berth = await commandAs(s, "edit");
  expect((await json(berth, "get jobs eager")).items).toMatchObject([
    { state: "Blocked", reason: expect.stringContaining("may not use") },
  ]);
  expect(await berth("prioritize eager --class hihg")).toMatchObject(failure("There is no WorkloadPriorityClass hihg"));
  expect(await berth(`run --class ${s.namespace} example.com/task`)).toMatchObject(failure("may not use"));
  await s.manager.client.patch(workloadPriorityClasses, metadata, { metadata: { annotations: null } });
  await s.running("eager");
});

test("logs follow a job that is requeued, cover all pods and a selector, and wait gives a failure", async () => {
  const s = await scene(fleet);
  await s.queue();
  const berth = await commandAs(s, "edit");
  await s.submit("moved", { ...FOR_LONG, labels: { sweep: "a" } });
  await s.reaches("moved", "PodsReady");
  const kubeconfig = join(fleet.directory, `${s.namespace}-edit.yaml`);
  const follower = startBerth(["logs", "-f", "moved", "--kubeconfig", kubeconfig]);
  await s.eventually("it has printed a line", () => follower.printed.stdout);
  const [worker] = s.workers;
  const [first] = await s.livePods("moved", worker);
  const evicted = { type: "Evicted", holds: true, reason: "Preempted", message: "For the test." };
  const read = await s.workload("moved");
  await s.manager.client.patchStatus(workloads, read.metadata, withConditions(read, Date.now(), evicted).status);
  const { metadata } = await s.eventually("it has another pod", async () =>
    (await s.livePods("moved", worker)).find((pod) => pod.metadata.uid !== first.metadata.uid),
  );
  const toEnd = { metadata: { annotations: { "berth.dev/sandbox-seconds": "0" } } };
  await worker.client.patch(pods, { ...metadata, resourceVersion: "" }, toEnd);
  expect(await follower.ended).toMatchObject({ code: 0, stderr: expect.stringContaining("has lost its pods") });
  await s.jobReaches("moved", "Complete");

  await s.submit("pair", { pods: 2, labels: { sweep: "a" } });
  await s.submit("broken", { podAnnotations: { "berth.dev/sandbox-exit-code": "7" } });
  expect(await berth("wait pair broken")).toMatchObject({ code: 3, stdout: expect.stringMatching(/broken: Failed/) });
  const { stdout, stderr } = await berth("logs -l sweep=a");
  expect([...new Set(stdout.match(/^\[[\w-]+\]/gm))].map((each) => each.slice(1, -7)).sort()).toEqual([
    "moved",
    "pair",
    "pair",
  ]);
  expect(stderr).toContain("had 1 earlier run");
});

test.each([true, false])("a Job that was made before its queue runs, where dispatch is %s", async (dispatch) => {
  const s = await scene(fleet);
  await s.submit("early");
  await s.reaches("early", "QuotaReserved", "False");
  await s.queue({ dispatch });
  if (!dispatch) await s.endPods("early");
  const { metadata } = await s.jobReaches("early", "Complete");
  await s.reaches("early", "Finished");
  expect(metadata.labels[MARK.cluster]).toBe(dispatch ? "worker-1" : undefined);
});

test("why names an optional ConfigMap that stays behind, and doctor the grant that carrying it lacks", async () => {
  const s = await scene(fleet);
  await s.queue();
  await s.create(configMaps, { metadata: { name: "tuning" } });
  await s.submit("train", {
    ...FOR_LONG,
    podSpec: { volumes: [{ name: "v", configMap: { name: "tuning", optional: true } }] },
  });
  await s.running("train");
  const berth = commandOn(s.manager.kubeconfig, "-n", s.namespace);
  expect((await berth("why train")).stdout).toContain(`worker-1 lacks the optional ConfigMap ${s.namespace}/tuning`);

  await s.manager.client.patch(workerClusters, { name: "worker-1" }, { spec: { carry: ["ConfigMap"] } });
  await s.handle("reconcile-cluster", { type: "ClusterChanged", name: "worker-1" });
  expect(await berth("doctor")).toMatchObject({ code: 3, stdout: expect.stringContaining("carry=true") });
});
