import { beforeAll, expect, test } from "vitest";
import { ignoring } from "../../lib/clients/kube/errors.ts";
import { awaitEstablished } from "../../lib/controllers/deploy-crds/install.ts";
import { mutatingWebhooks } from "../../lib/model/api/admission-registration.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { pods } from "../../lib/model/api/core.ts";
import { resourceFlavors } from "../../lib/model/api/kueue.ts";
import { apiGroup } from "../../lib/model/api/meta.ts";
import { KUEUE, MARK } from "../../lib/model/api/names.ts";
import { VOLCANO } from "../../lib/model/api/volcano.ts";
import { valueAt, withValueAt } from "../../lib/model/jobs/field-path.ts";
import { OPERATOR_KINDS } from "../../lib/model/jobs/kinds/index.ts";
import { resourceOf } from "../../lib/model/jobs/kinds.ts";
import { templatesOf } from "../../lib/model/jobs/pod-sets.ts";
import { jobRegistrations } from "../../lib/model/webhooks/job-registrations.ts";
import { webhookEntry } from "../../lib/model/webhooks/registration.ts";
import { freePort, LOOPBACK } from "../../lib/tools/sandbox/loopback.ts";
import { aJob, eventually, jobs, scene, sharedFleet } from "../support/index.ts";
import { patchWorkload, waitsBecause } from "./tools.ts";

// No operator runs here: the CRDs keep every field, and the tests write the status that each operator would.

const crds = apiGroup("apiextensions.k8s.io", "v1")(
  "CustomResourceDefinition",
  "customresourcedefinitions",
  "Cluster",
  jobs.schema,
);
const kindCalled = (name) => OPERATOR_KINDS.find(({ kind }) => kind === name);
const container = { name: "main", image: "example.com/task", resources: { requests: { cpu: "1" } } };
const template = { spec: { restartPolicy: "Never", containers: [container] } };
const role = (replicas) => ({ replicas, template });
const ended = (type) => ({ conditions: [{ type, status: "True", message: "done" }] });
const kubeflow = { active: { replicaStatuses: { Worker: { active: 2 } } }, done: ended("Succeeded") };

const KINDS = {
  JobSet: {
    spec: { replicatedJobs: [{ name: "crew", replicas: 3, template: { spec: { template } } }] },
    active: { replicatedJobsStatus: [{ name: "crew", active: 3 }] },
    done: ended("Completed"),
  },
  PyTorchJob: { spec: { pytorchReplicaSpecs: { Master: role(1), Worker: role(2) } }, ...kubeflow },
  TFJob: { spec: { tfReplicaSpecs: { PS: role(1), Worker: role(2) } }, ...kubeflow },
  MPIJob: { spec: { mpiReplicaSpecs: { Launcher: role(1), Worker: role(2) } }, ...kubeflow },
  RayJob: {
    spec: {
      shutdownAfterJobFinishes: true,
      submitterPodTemplate: template,
      rayClusterSpec: {
        headGroupSpec: { template },
        workerGroupSpecs: [{ groupName: "small", replicas: 1, template }],
      },
    },
    active: { jobDeploymentStatus: "Running" },
    done: { jobDeploymentStatus: "Complete", jobStatus: "SUCCEEDED" },
  },
};

beforeAll(async () => {
  const { manager, workers, handle } = await sharedFleet();
  const install = async ({ client }, { group, version, kind, plural }) => {
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const versions = [{ name: version, served: true, storage: true, schema, subresources: { status: {} } }];
    const name = `${plural}.${group}`;
    await client.apply(crds, {
      metadata: { name },
      spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
    });
    await awaitEstablished(client, name);
  };
  await Promise.all(
    [manager, workers[1]].flatMap((cluster) => Object.keys(KINDS).map((name) => install(cluster, kindCalled(name)))),
  );
  await handle("reconcile-cluster", { type: "ClusterChanged", name: "worker-2" });
});

async function sent(s, name, queue = {}, spec = {}) {
  const kind = kindCalled(name);
  const [resource, key, worker] = [resourceOf(kind), { namespace: s.namespace, name: "train" }, s.workers[1]];
  await s.queue({ quota: { cpu: "3" }, ...queue });
  const created = await s.create(resource, {
    metadata: { ...key, labels: { [KUEUE.queueName]: "main" } },
    spec: { ...KINDS[name].spec, ...spec },
  });
  const copy = await eventually("its copy is started on the worker that serves the kind", async () => {
    const found = await worker.client.get(resource, key);
    return valueAt(found, kind.suspend) === false && found;
  });
  const report = (status) => worker.client.patchStatus(resource, key, status);
  return {
    kind,
    created,
    copy,
    worker,
    report,
    local: () => s.manager.client.get(resource, key),
    remote: () => worker.client.get(resource, key),
  };
}

test.each(Object.keys(KINDS))("a %s goes out and comes back", async (name) => {
  const s = await scene();
  await s.manager.client.patch(resourceFlavors, { name: s.namespace }, { spec: { nodeLabels: { pool: "a" } } });
  const { kind, created, copy, report, local } = await sent(s, name);
  expect([valueAt(created, kind.suspend), valueAt(created, kind.managedBy)]).toEqual([true, KUEUE.multiKueue]);
  expect(valueAt(copy, kind.managedBy)).toBeUndefined();
  for (const { spec } of templatesOf({ kind, object: copy })) expect(spec.nodeSelector).toEqual({ pool: "a" });

  await s.submit("behind");
  await waitsBecause(s, "behind", /cpu/);
  await report(KINDS[name].active);
  await eventually("the manager shows it active", async () => kind.isActive(await local()));
  await report(KINDS[name].done);
  expect(conditionOf(await s.reaches("train", "Finished"), "Finished").reason).toBe("Succeeded");
  expect(kind.outcome(await local()).succeeded).toBe(true);
  await s.running("behind");
});

test("a JobSet that may restart keeps the quota of its finished Jobs", async () => {
  const s = await scene();
  const { report, local } = await sent(s, "JobSet", {}, { failurePolicy: { maxRestarts: 1 } });
  await report({ replicatedJobsStatus: [{ name: "crew", active: 1, ready: 1, succeeded: 2 }] });
  const { status } = await s.reaches("train", "PodsReady");
  expect([(await local()).status.replicatedJobsStatus[0].succeeded, status.reclaimablePods ?? []]).toEqual([2, []]);
  await s.submit("behind");
  await waitsBecause(s, "behind", /cpu/);
});

test("while Berth is down, a job of any kind is refused only if it or a pod template names a Volcano Queue", async () => {
  const s = await scene();
  const worker = s.workers[1];
  const closed = jobRegistrations("kueue-system", true).find(({ name }) => name === "volcano-jobs.berth.dev");
  const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": s.namespace } };
  const url = `https://${LOOPBACK}:${await freePort()}/`;
  const webhooks = [webhookEntry({ ...closed, namespaceSelector }, { url })];
  await s.create(mutatingWebhooks, { metadata: { name: s.namespace }, webhooks }, worker);
  const answer = (kind, job) =>
    worker.client
      .with({ dryRun: true })
      .create(resourceOf(kind), job)
      .then(
        () => "allowed",
        ({ message }) => (message.includes("failed calling webhook") ? "closed" : message),
      );
  for (const [name, { spec }] of Object.entries(KINDS)) {
    const [kind, job] = [kindCalled(name), { metadata: { namespace: s.namespace, name: "train" }, spec }];
    for (const holder of [[], ...kind.podGroups(job).map((group) => group.template)]) {
      const named = withValueAt(job, [...holder, "metadata", "annotations"], { [VOLCANO.queueName]: "team" });
      await eventually(`${name} ${holder} is refused`, async () => (await answer(kind, named)) === "closed");
    }
    expect(await answer(kind, job)).toBe("allowed");
  }
});

test("a stopped JobSet shows no active pods, and its own Jobs are not queued a second time", async () => {
  const s = await scene();
  const { kind, created, report, local, remote } = await sent(s, "JobSet");
  const child = aJob(s.namespace, "train-crew-0");
  const owner = {
    apiVersion: "jobset.x-k8s.io/v1alpha2",
    kind: "JobSet",
    name: "train",
    uid: created.metadata.uid,
    controller: true,
  };
  const made = await s.create(jobs, { ...child, metadata: { ...child.metadata, ownerReferences: [owner] } });
  expect([made.spec.suspend, made.spec.managedBy]).toEqual([false, undefined]);

  await report(KINDS.JobSet.active);
  await eventually("the manager shows it active", async () => kind.isActive(await local()));
  await patchWorkload(s, "train", { spec: { active: false } });
  // Kubernetes' collector looks for new kinds every 30 s, and has to list each before it deletes anything of it.
  await eventually("the copy is gone", async () => !(await remote()), 150);
  await s.reaches("train", "QuotaReserved", "False");
  expect([kind.isActive(await local()), (await local()).spec.suspend]).toEqual([false, true]);
  expect(await s.workload("train-crew-0")).toBeUndefined();
});

test("a finished job whose pods still run is not kept", async () => {
  const s = await scene();
  const { copy, worker, report, remote } = await sent(s, "TFJob");
  const labels = { [MARK.workloadUid]: copy.metadata.annotations[MARK.workloadUid] };
  await s.create(pods, { metadata: { name: "parameter-server", labels }, spec: template.spec }, worker);
  await report(KINDS.TFJob.done);
  await s.reaches("train", "berth.dev/Ended");
  // Kubernetes' collector takes up to 30 s to learn of a new kind, so the test deletes the copy and its pod itself.
  await eventually(
    "the copy is being deleted",
    async () => (await remote())?.metadata.deletionTimestamp ?? !(await remote()),
  );
  const key = { namespace: s.namespace, name: "train" };
  await ignoring([404], worker.client.patch(resourceOf(kindCalled("TFJob")), key, { metadata: { finalizers: null } }));
  expect(conditionOf(await s.workload("train"), "Finished")).toBeUndefined();
  await worker.client.delete(pods, { namespace: s.namespace, name: "parameter-server" });
  expect(conditionOf(await s.reaches("train", "Finished"), "Finished").reason).toBe("Succeeded");
});

test("a RayJob that would escape its quota is refused", async () => {
  const s = await scene();
  const draft = {
    metadata: { name: "endless", labels: { [KUEUE.queueName]: "main" } },
    spec: { ...KINDS.RayJob.spec, shutdownAfterJobFinishes: false },
  };
  await expect(s.create(resourceOf(kindCalled("RayJob")), draft)).rejects.toThrow(
    "shutdownAfterJobFinishes must be true",
  );
});
