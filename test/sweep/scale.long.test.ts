import { afterAll, beforeAll, expect, test } from "vitest";
import { HOLD_POLICY, holdPolicyKinds } from "../../lib/controllers/deploy-crds/hold-policy.ts";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { multiKueueClusters } from "../../lib/model/api/kueue.ts";
import { KUEUE, MARK } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { finishedLabel } from "../../lib/model/workload/phase.ts";
import { commandOn } from "../cli/acting.ts";
import { aJob, jobs, scene, startFleet } from "../support/index.ts";

// What a large fleet relies on: finished work that is not read, many workers, and Jobs that need no webhook.

const managerFlags = {
  "feature-gates": "WatchList=false,MutatingAdmissionPolicy=true",
  "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
};
let fleet;
/** The functions whose invocations fail, and the events that were published. */
let [down, published] = [[], []];

beforeAll(async () => {
  const intercept = {
    invoke: async (name, _, proceed) => (down.includes(name) ? { kind: "failed", message: "Down." } : proceed()),
    put(caller, event, proceed) {
      published.push({ caller, ...event.detail });
      proceed();
      return true;
    },
  };
  fleet = await startFleet({ workers: 1, schedules: false, managerFlags, intercept });
});
afterAll(() => fleet?.stop());

const finishedAt = async (s, name, cluster) => (await s.job(name, cluster))?.metadata.labels[MARK.finished];

async function finish(s, name) {
  await s.submit(name);
  await s.endPods(name);
  await s.eventually(`${name} and its copy are labelled finished`, async () => {
    for (const each of ["sweep", "collect-garbage"]) await s.invoke(each);
    return (await finishedAt(s, name)) && finishedAt(s, name, s.workers[0]);
  });
}

test("finished jobs and copies leave the periodic lists, and copies still go when they expire or are orphaned", async () => {
  const s = await scene(fleet);
  const [worker] = s.workers;
  await s.queue();
  for (const name of ["kept", "orphaned"]) await finish(s, name);
  published = [];
  await s.invoke("sweep");
  await s.handle("reconcile-cluster", { type: "ClusterChanged", name: worker.name });
  expect(published.filter(({ namespace }) => namespace === s.namespace)).toEqual([]);

  down = ["notify"];
  await s.manager.client.delete(jobs, { namespace: s.namespace, name: "orphaned" });
  await s.eventually("its Workload is gone", async () => !(await s.workload("orphaned")));
  down = [];
  expect(await s.copies("orphaned")).toEqual([worker]);
  await s.invoke("collect-garbage");
  await s.gone("orphaned");
  expect(await s.copies("kept")).toEqual([worker]);

  const { metadata, status } = await s.workload("kept");
  const conditions = status.conditions.map((each) => ({ ...each, lastTransitionTime: "2020-01-01T00:00:00Z" }));
  await s.manager.client.with({ fieldManager: "berth" }).patchStatus(workloads, metadata, { conditions });
  await worker.client.patch(jobs, { namespace: s.namespace, name: "kept" }, { metadata: { labels: finishedLabel(0) } });
  await s.invoke("collect-garbage");
  await s.gone("kept");
});

test("a Job made from a finished one's manifest is not taken for finished", async () => {
  const s = await scene(fleet);
  await s.queue();
  const made = await s.submit("again", { labels: finishedLabel(0) });
  expect(made.metadata.labels).toEqual({ [KUEUE.queueName]: "main" });
});

test("a job's variables outlast every function that reads only its outline", async () => {
  const s = await scene(fleet);
  await s.queue({ quota: { cpu: "1" } });
  const env = [{ name: "DATA", value: "s3://bucket/set" }];
  await s.submit("first");
  await s.running("first");
  await s.submit("second", { env });
  await s.reaches("second", "QuotaReserved", "False");
  await s.invoke("sweep");
  await s.endPods("first");
  const worker = await s.running("second");
  expect((await s.workload("second")).spec.podSets[0].template.spec.containers[0].env).toEqual(env);
  expect((await s.job("second", worker)).spec.template.spec.containers[0].env).toEqual(env);
});

test("deleting a job that has succeeded takes its copy, with one event", async () => {
  const s = await scene(fleet);
  await s.queue();
  await s.submit("done");
  await s.endPods("done");
  await s.eventually("its Workload and its copy have lost their finalizers", async () => {
    const objects = [await s.workload("done"), await s.job("done", s.workers[0])];
    return objects.every(({ metadata }) => !metadata.finalizers?.length);
  });
  published = [];
  await s.manager.client.delete(jobs, { namespace: s.namespace, name: "done" });
  await s.gone("done");
  const hooked = published.filter(({ caller, namespace }) => caller === "notify" && namespace === s.namespace);
  expect(hooked.map(({ after }) => after.plural)).toEqual(["workloads"]);
});

test("a queue sends jobs to a worker beyond the 20 that its MultiKueueConfig can list", async () => {
  const s = await scene(fleet);
  const absent = Array.from({ length: 20 }, (_, at) => `absent-${at}`);
  const config = await s.queue({ dispatch: absent, active: false });
  const { spec } = await s.manager.client.get(multiKueueClusters, { name: "worker-1" });
  await s.create(workerClusters, { metadata: { name: "further" }, spec: { configs: [config] } });
  await s.create(multiKueueClusters, { metadata: { name: "further" }, spec });
  await s.submit("train");
  await s.endPods("train");
  expect((await s.reaches("train", "Finished")).status.clusterName).toBe("further");
});

test("while Berth is down a queued Job is accepted and held, and runs afterwards", async () => {
  const s = await scene(fleet);
  await s.queue();
  const { stdout } = await commandOn(s.manager.kubeconfig)("doctor");
  expect(stdout).toContain("While Berth is down, queued Jobs are accepted and held.");
  const usual = await s.submit("usual");
  expect([usual.spec.managedBy, usual.metadata.annotations[MARK.undecided]]).toEqual([KUEUE.multiKueue, undefined]);

  down = ["mutate-job", "notify"];
  const held = await s.submit("held", { annotations: { [MARK.submitter]: "someone-else" } });
  const elastic = aJob(s.namespace, "elastic", { annotations: { [KUEUE.elasticJob]: "true" } });
  await expect(s.manager.client.create(jobs, elastic)).rejects.toThrow("failed calling webhook");
  down = [];
  const submitter = usual.metadata.annotations[MARK.submitter];
  expect([held.spec.suspend, held.metadata.annotations[MARK.submitter]]).toEqual([true, submitter]);
  await s.invoke("sweep");
  await s.endPods("held");
  expect((await s.jobReaches("held", "Complete")).metadata.labels[MARK.cluster]).toBe("worker-1");
});

test("a removal takes the policy that holds Jobs away", async () => {
  const { client } = fleet.manager;
  const { policies } = await holdPolicyKinds(client);
  expect(await client.getMetadata(policies, { name: HOLD_POLICY })).toBeDefined();
  await fleet.invoke("deploy-crds", { action: "remove", force: true });
  expect(await client.listMetadata(policies)).toEqual([]);
});
