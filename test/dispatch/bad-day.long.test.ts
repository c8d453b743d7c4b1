import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { conditionOf, holds } from "../../lib/model/api/conditions.ts";
import { namespaces, pods } from "../../lib/model/api/core.ts";
import { multiKueueClusters } from "../../lib/model/api/kueue.ts";
import { COPY_FINALIZER, MARK, OPTION } from "../../lib/model/api/names.ts";
import { judgeWorker } from "../../lib/tools/cli/actions/doctor-workers.ts";
import { eventually, jobs, scene, startFleet } from "../support/index.ts";
import { proxyWorker } from "./http-proxy.ts";
import { addNode } from "./nodes.ts";

let fleet;
let proxy;
let isStopped = false;
const published = [];
const NAME = "worker-1";
const look = () => fleet.handle("reconcile-cluster", { type: "ClusterChanged", name: NAME });
const record = () => fleet.manager.client.get(workerClusters, { name: NAME });
const isPodList = ({ path }) => path.startsWith("/api/v1/pods?");

const deliveries = [];

/** Events are dropped from now on, and those under way are seen to their end. `admit` reaches no worker, and stays a while. */
async function stopBerth() {
  isStopped = true;
  await Promise.all(deliveries.splice(0));
}

async function deliver(target, _event, proceed) {
  const delivery = isStopped ? undefined : proceed();
  if (target !== "admit") deliveries.push(delivery);
  await delivery;
}

beforeAll(async () => {
  function put(_caller, event, proceed) {
    published.push(event);
    proceed();
    return true;
  }
  fleet = await startFleet({ schedules: false, intercept: { put, deliver }, params: { workerLostTimeout: "1s" } });
  proxy = await proxyWorker(fleet.manager, { namespace: "kueue-system", name: NAME });
});
afterAll(async () => {
  await fleet?.stop();
  proxy?.stop();
});
afterEach(() => {
  isStopped = false;
  proxy.rule = () => undefined;
});

/** A job that runs on the first worker, and may move to the second. */
async function aRunningJob(request) {
  const s = await scene(fleet);
  const [first, second] = s.workers;
  await s.manager.client.patch(workerClusters, { name: NAME }, { spec: { properties: { cost: "1" } } });
  await s.manager.client.patch(workerClusters, { name: second.name }, { spec: { properties: { cost: "2" } } });
  await s.queue();
  await s.submit("train", request);
  expect(await s.running("train")).toBe(first);
  await eventually("the manager shows it", async () => (await s.job("train")).status.active);
  const { metadata } = await s.job("train", first);
  return { s, first, key: { namespace: s.namespace, name: "train" }, uid: metadata.uid };
}

describe("a copy that is deleted on its worker", () => {
  test.each([
    ["Succeeded", "Complete", "Background"],
    ["Succeeded", "Complete", "Foreground"],
    ["Failed", "Failed", "Background"],
    ["Failed", "Failed", "Foreground"],
  ])("while Berth is stopped, after its pod has %s, is %s on the manager (%s)", async (phase, end, propagation) => {
    const { s, first, key } = await aRunningJob();
    await stopBerth();
    await s.endPods("train", phase);
    await eventually("it ends there", async () => holds(await s.job("train", first), end));
    await first.client.delete(jobs, key, propagation);
    isStopped = false;
    await look();
    await s.jobReaches("train", end);
    expect(conditionOf(await s.reaches("train", "Finished"), "Finished").reason).toBe(phase);
    await s.gone("train");
  });

  test("by a time to live of zero gives its result, and runs once", async () => {
    const { s, first, key } = await aRunningJob();
    await first.client.patch(jobs, key, { spec: { ttlSecondsAfterFinished: 0 } });
    await s.endPods("train");
    await s.jobReaches("train", "Complete");
    await s.gone("train");
  });

  test("as it runs is made again only when its pods are gone", async () => {
    const { s, first, key, uid } = await aRunningJob();
    const [{ metadata }] = await s.livePods("train", first);
    const pod = { namespace: s.namespace, name: metadata.name };
    await first.client.json("DELETE", `/apis/batch/v1/namespaces/${s.namespace}/jobs/train`, {
      body: { propagationPolicy: "Orphan" },
    });
    await s.gone("train");
    const workload = (await s.workload("train")).metadata.name;
    await s.handle("dispatch", { type: "DispatchDue", namespace: s.namespace, workload });
    expect(await s.copies("train")).toEqual([]);
    await first.client.delete(pods, pod);
    await eventually("another copy runs", async () => {
      await look();
      return (await first.client.get(jobs, key)).metadata.uid !== uid;
    });
  });

  test("with its namespace does not hold that namespace", async () => {
    const { s, first } = await aRunningJob({ spec: { backoffLimit: 3 } });
    await first.client.delete(namespaces, { name: s.namespace });
    await eventually("it is gone", async () => !(await first.client.get(namespaces, { name: s.namespace })));
    expect(await s.running("train")).toBe(s.workers[1]);
  });
});

describe("the finalizer", () => {
  const finalizersOf = async (s, first) => (await s.job("train", first)).metadata.finalizers ?? [];

  test("is given to a running copy that lacks it, and leaves a finished one", async () => {
    const { s, first, key } = await aRunningJob();
    await first.client.patch(jobs, key, { metadata: { finalizers: null } });
    await look();
    await eventually("it is back", async () => (await finalizersOf(s, first)).includes(COPY_FINALIZER));
    await s.endPods("train");
    await eventually("it is off", async () => !(await finalizersOf(s, first)).length);
    expect(holds(await s.job("train"), "Complete")).toBe(true);
  });

  test("leaves the copies of a worker whose MultiKueueCluster is deleted", async () => {
    const { s, first } = await aRunningJob({ annotations: { [OPTION.workerLostTimeout]: "never" } });
    const { spec } = await s.manager.client.get(multiKueueClusters, { name: NAME });
    onTestFinished(async () => {
      await s.manager.client.create(multiKueueClusters, { metadata: { name: NAME }, spec });
      await eventually("it is back", async () => holds(await record(), "Reachable"));
    });
    await s.manager.client.delete(multiKueueClusters, { name: NAME });
    await eventually("it is off", () => look().then(async () => !(await finalizersOf(s, first)).length));
  });
});

describe("a worker that answers", () => {
  async function expectToStay({ s, first, uid }) {
    expect((await record()).status.lostSince).toBeUndefined();
    expect((await s.workload("train")).status.clusterName).toBe(NAME);
    expect([await s.copies("train"), (await s.job("train", first)).metadata.uid]).toEqual([[first], uid]);
  }

  test("and takes 8 s to list its pods keeps its job, and has its room read", async () => {
    const job = await aRunningJob();
    await addNode(job.s, job.first, "slowly-seen", { cpu: "64" });
    proxy.rule = (request) => isPodList(request) && { delayMs: 8000 };
    await look();
    await expectToStay(job);
    expect((await record()).status.nodeShapes).toHaveLength(1);
  });

  test("and fails to list its pods has stale room, and its results still come back", async () => {
    const job = await aRunningJob();
    await addNode(job.s, job.first, "last-seen", { cpu: "64" });
    await look();
    const { nodeShapes } = (await record()).status;
    proxy.rule = (request) => isPodList(request) && { status: 500 };
    await look();
    await expectToStay(job);
    const stale = await record();
    expect([holds(stale, "Surveyed"), stale.status.nodeShapes]).toEqual([false, nodeShapes]);

    await stopBerth();
    await job.s.endPods("train");
    await eventually("it ends there", async () => holds(await job.s.job("train", job.first), "Complete"));
    isStopped = false;
    await look();
    await job.s.jobReaches("train", "Complete");
  });

  test("with 429 alone keeps its job, and is not asked again before Retry-After", async () => {
    const job = await aRunningJob();
    const asked = [];
    await stopBerth();
    proxy.rule = ({ path }) => asked.push(path) && { status: 429, retryAfter: 120 };
    await look();
    expect(asked.filter((path) => path === "/version")).toHaveLength(1);
    expect(asked.filter((path) => path.includes("?"))).toEqual([]);
    await expectToStay(job);
    expect(holds(await record(), "Reachable")).toBe(true);
  });

  test("with 429 for minutes is looked at by the sweep alone", async () => {
    await stopBerth();
    proxy.rule = () => ({ status: 429, retryAfter: 6 });
    const looksAgain = async () => {
      published.length = 0;
      await look();
      return published.some((event) => event["detail-type"] === "ClusterChanged");
    };
    expect(await looksAgain()).toBe(true);
    const conditions = (await record()).status.conditions.map((each) => ({
      ...each,
      lastTransitionTime: "2020-01-01T00:00:00Z",
    }));
    await fleet.manager.client.patchStatus(workerClusters, { name: NAME }, { conditions });
    expect(await looksAgain()).toBe(false);
  });

  test("with 401 is out of reach, and doctor says to join it again", async () => {
    await stopBerth();
    proxy.rule = () => ({ status: 401 });
    await look();
    expect(judgeWorker(NAME, await record(), true)).toMatchObject({ fix: expect.stringContaining("berth join") });
    proxy.rule = () => undefined;
    await look();
    expect(holds(await record(), "Reachable")).toBe(true);
  });

  test("again after an outage takes no new job until its copies are listed, and is not counted as lost", async () => {
    const job = await aRunningJob({ annotations: { [OPTION.workerLostTimeout]: "never" } });
    const active = async () =>
      conditionOf(await fleet.manager.client.get(multiKueueClusters, { name: NAME }), "Active");
    await stopBerth();
    proxy.rule = () => ({ status: 503 });
    await look();
    expect((await record()).status.lostSince).toBeDefined();
    proxy.rule = ({ path }) => path.startsWith("/apis/batch/v1/jobs?") && { status: 504 };
    await look();
    await expectToStay(job);
    expect(await active()).toMatchObject({ status: "False", reason: "Returning" });
    proxy.rule = () => undefined;
    await look();
    expect((await active()).status).toBe("True");
  });
});

test("a run lease is renewed with every event dropped, and not once its worker is out of reach", async () => {
  const annotations = { [OPTION.runLease]: "10m", [OPTION.workerLostTimeout]: "never" };
  const { s, first } = await aRunningJob({ annotations });
  const deadline = async () => (await s.job("train", first)).spec.activeDeadlineSeconds;
  await stopBerth();
  expect((await s.job("train", first)).metadata.labels[MARK.leased]).toBe("true");
  await eventually("it grows", () => s.invoke("renew-leases").then(async () => (await deadline()) > 600));

  await first.client.patch(jobs, { namespace: s.namespace, name: "train" }, { spec: { activeDeadlineSeconds: 500 } });
  await s.manager.client.patchStatus(workerClusters, { name: NAME }, { lostSince: "2020-01-01T00:00:00Z" });
  await s.invoke("renew-leases");
  expect(await deadline()).toBe(500);
  await look();
  expect(await deadline()).toBeGreaterThan(600);
});
