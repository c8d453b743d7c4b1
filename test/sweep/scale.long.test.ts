import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { KubeClient } from "../../lib/clients/kube/client.ts";
import { HOLD_POLICY, holdPolicyKinds } from "../../lib/controllers/deploy-crds/hold-policy.ts";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { pods } from "../../lib/model/api/core.ts";
import { clusterQueues, multiKueueClusters, reportedJobs } from "../../lib/model/api/kueue.ts";
import { controllerOf } from "../../lib/model/api/meta.ts";
import { KUEUE, MARK } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { finishedLabel } from "../../lib/model/workload/phase.ts";
import { commandOn } from "../cli/acting.ts";
import { aPod, aService, deployments } from "../pods/builders.ts";
import { aJob, jobs, scene, startFleet } from "../support/index.ts";

// What a large fleet relies on: finished work that is not read, a limit, many workers, and Jobs that need no webhook.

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
  fleet = await startFleet({
    workers: 1,
    schedules: false,
    managerFlags,
    intercept,
    params: { maxUnfinishedJobs: "5" },
  });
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

test("get jobs NAME says the same as the whole list, and reads other jobs only if that one waits", async () => {
  const s = await scene(fleet);
  await s.queue({ quota: { cpu: "1" } });
  await finish(s, "ended");
  await s.submit("started");
  await s.reaches("started", "Admitted");
  await s.submit("waiting");
  await s.reaches("waiting", "QuotaReserved", "False");
  const list = vi.spyOn(KubeClient.prototype, "list");
  onTestFinished(() => list.mockRestore());
  async function get(words) {
    list.mockClear();
    const { stdout } = await commandOn(s.manager.kubeconfig, "-n", s.namespace)(`get jobs ${words} -o json`);
    const listed = list.mock.settledResults.flatMap(({ value }) => value.items ?? []);
    const read = listed.filter(({ spec, metadata }) => spec?.podSets && metadata.namespace === s.namespace);
    return { read: read.map((each) => controllerOf(each).name).sort(), items: JSON.parse(stdout).items };
  }
  const { items } = await get("--finished");
  expect(items).toMatchObject([{ state: "Succeeded" }, { state: "Starting" }, { state: "Pending", position: 1 }]);
  const [ended, started, waiting] = items;
  expect(await get("ended job/ended")).toEqual({ read: [], items: [ended] });
  expect(await get("started ended")).toEqual({ read: ["started"], items: [ended, started] });
  expect(await get("waiting ended")).toEqual({ read: ["started", "waiting"], items: [ended, waiting] });
  expect(await get(ended.workload)).toEqual({ read: ["ended", "started", "waiting"], items: [ended] });
});

test("at the limit of unfinished jobs, a queue with a line refuses more until some have gone", async () => {
  const s = await scene(fleet);
  for (const name of ["main", "other"]) await s.queue({ name, quota: { cpu: "1" }, dispatch: false });
  const { client } = s.manager;
  const tooLarge = { requests: { cpu: "2" } };
  const tryJob = () => client.with({ dryRun: true }).create(jobs, aJob(s.namespace, "further"));
  const refusal = () => tryJob().then(() => undefined, String);
  const submit = (...names) => Promise.all(names.map((name) => s.submit(name, tooLarge)));
  await s.submit("running");
  await submit("a", "b", "c");
  await s.eventually("the manager has these four and no others", async () => {
    const counts = (await client.list(clusterQueues)).items.map(reportedJobs);
    return counts.filter(Boolean).join() === "4";
  });
  await submit("d");
  await s.eventually("a sixth is refused", async () =>
    (await refusal())?.includes(
      "This Job cannot be queued: the manager has 5 unfinished jobs, and its limit, maxUnfinishedJobs, is 5. Queue main has 4 waiting.",
    ),
  );
  await s.eventually("so is a pod by itself", () =>
    client
      .with({ dryRun: true })
      .create(pods, { ...aPod("alone"), metadata: { ...aPod("alone").metadata, namespace: s.namespace } })
      .then(
        () => false,
        (error) => error.message.includes("This Pod cannot be queued: the manager has 5"),
      ),
  );

  await s.submit("elsewhere", { labels: { [KUEUE.queueName]: "other" } });
  const member = await s.create(pods, aPod("member", { group: "gang", size: 2 }));
  const service = await s.create(deployments, aService("serve", 1));
  await s.eventually("the service has its pod", async () => {
    return (await client.list(pods, { namespace: s.namespace, labelSelector: "app=serve" })).items.length;
  });

  await client.delete(pods, { namespace: s.namespace, name: member.metadata.name });
  await client.delete(deployments, { namespace: s.namespace, name: service.metadata.name });
  for (const name of ["a", "b", "elsewhere"]) await client.delete(jobs, { namespace: s.namespace, name });
  await s.eventually("it is taken, although two still wait", async () => !(await refusal()));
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
