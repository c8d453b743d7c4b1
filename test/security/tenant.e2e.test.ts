import { expect, test } from "vitest";
import { ignoring } from "../../lib/clients/kube/errors.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { admissionChecks } from "../../lib/model/api/kueue.ts";
import { KUEUE, MARK, OPTION } from "../../lib/model/api/names.ts";
import { placementPolicies } from "../../lib/model/api/placement-policy.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { aJob, jobs, scene } from "../support/index.ts";
import { tenantScene } from "./tenant.ts";

const START = { spec: { suspend: false } };
const TOO_BIG = { requests: { cpu: "100" } };
const labelled = (labels) => ({ metadata: { labels } });
const childOf = {
  ownerReferences: [
    { apiVersion: "jobset.x-k8s.io/v1alpha2", kind: "JobSet", name: "set", uid: "1", controller: true },
  ],
};

/** An API server takes a moment to notice a new `default` LocalQueue. */
async function optIn(s) {
  await s.queue({ name: "default", dispatch: false, quota: { cpu: "1" } });
  await s.tenant.submit("probe", { ...TOO_BIG, queue: null });
  const unqueue = () =>
    s.tenant.client
      .with({ dryRun: true })
      .patch(jobs, { namespace: s.namespace, name: "probe" }, labelled({ [KUEUE.queueName]: null }));
  await s.eventually("the queue label cannot be removed", () =>
    unqueue().then(
      () => false,
      (error) => /through a queue/.test(error.message),
    ),
  );
}

test("a waiting job cannot be started by its owner", async () => {
  const s = await tenantScene();
  await s.queue({ dispatch: false });
  expect((await s.tenant.submit("big", { ...TOO_BIG, ...START })).spec.suspend).toBe(true);
  const asBerth = s.tenant.client.with({ fieldManager: "berth" });
  for (const attempt of [
    () => s.tenant.edit("big", START),
    () => s.tenant.edit("big", { spec: { suspend: null } }),
    () => s.tenant.edit("big", { ...START, ...labelled({ [KUEUE.queueName]: null }) }),
    () => s.tenant.edit("big", { ...START, metadata: childOf }),
    () => asBerth.patch(jobs, { namespace: s.namespace, name: "big" }, START),
  ])
    await expect(attempt()).rejects.toThrow(/Only Berth starts a queued job/);
  await expect(s.tenant.edit("big", { metadata: childOf })).rejects.toThrow(/Only its operator/);
  await expect(s.tenant.submit("child", {}, childOf)).rejects.toThrow(/Only its operator/);
});

test("in a namespace with a default queue, no label or owner gets a job around it", async () => {
  const s = await tenantScene();
  await s.tenant.submit("earlier", { queue: null, spec: { completions: 5 } });
  await s.tenant.submit("parked", { queue: null, spec: { suspend: true } });
  await optIn(s);
  await expect(s.tenant.edit("earlier", { spec: { parallelism: 5 } })).rejects.toThrow(/through a queue/);
  await expect(s.tenant.edit("parked", START)).rejects.toThrow(/through a queue/);
  await s.tenant.edit("earlier", labelled({ harmless: "edit" }));
  const forgeries = [{}, { [KUEUE.queueName]: "" }, { [MARK.managed]: "false" }, { [KUEUE.origin]: "multikueue" }];
  for (const [at, labels] of forgeries.entries()) {
    const made = await s.tenant.submit(`forged-${at}`, { ...TOO_BIG, queue: null, labels });
    expect([made.spec.suspend, made.metadata.labels[KUEUE.queueName]]).toEqual([true, "default"]);
  }
  await expect(s.tenant.submit("child", { queue: null }, childOf)).rejects.toThrow(/Only its operator/);
});

test("a running job cannot grow, change its queue or swap its Workload", async () => {
  const s = await tenantScene();
  await s.queue({ dispatch: false, quota: { cpu: "1" } });
  await s.tenant.submit("train", { spec: { completions: 5 } });
  await s.running("train");
  await expect(s.tenant.edit("train", { spec: { parallelism: 5 } })).rejects.toThrow(/cannot be changed/);
  for (const queue of [null, "other"])
    await expect(s.tenant.edit("train", labelled({ [KUEUE.queueName]: queue }))).rejects.toThrow(
      /while the job is suspended/,
    );
  for (const field of ["labels", "annotations"]) {
    const swap = { metadata: { [field]: { [KUEUE.prebuiltWorkload]: "other" } } };
    await expect(s.tenant.edit("train", swap)).rejects.toThrow(/prebuilt-workload-name cannot be changed/);
  }

  // Stopped, it may grow, and then has to queue for its new size.
  await s.tenant.edit("train", { spec: { suspend: true, parallelism: 5 } });
  await s.eventually("it asks for five pods", async () => (await s.workload("train"))?.spec.podSets[0].count === 5);
  await s.reaches("train", "QuotaReserved", "False");
  expect((await s.job("train")).spec.suspend).toBe(true);
});

test("a Job that an operator made for an admitted job cannot grow either", async () => {
  const s = await tenantScene();
  const part = aJob(s.namespace, "part", { queue: null, spec: { completions: 5 } });
  part.spec.template.metadata.labels = { [MARK.workloadUid]: "of-its-parent" };
  await s.create(jobs, part);
  await expect(s.tenant.edit("part", { spec: { parallelism: 5 } })).rejects.toThrow(/cannot grow/);
  await s.tenant.edit("part", labelled({ harmless: "edit" }));
});

test("a job that is edited between its reservation and its start does not run on that reservation", async () => {
  const s = await tenantScene();
  const { client } = s.manager;
  const name = `${s.namespace}-gate`;
  await s.create(admissionChecks, { metadata: { name }, spec: { controllerName: "example.com/gate" } });
  const lastTransitionTime = "2025-01-01T00:00:00Z";
  const active = { type: "Active", status: "True", reason: "Active", message: "", lastTransitionTime };
  await client.patchStatus(admissionChecks, { name }, { conditions: [active] });
  await s.queue({
    dispatch: false,
    quota: { cpu: "1" },
    spec: { admissionChecksStrategy: { admissionChecks: [{ name }] } },
  });
  await s.tenant.submit("train", { spec: { completions: 5 } });
  const reserved = await s.reaches("train", "QuotaReserved");

  // Under Berth's field manager the edit calls no hook.
  const unseen = s.tenant.client.with({ fieldManager: "berth" });
  await unseen.patch(jobs, { namespace: s.namespace, name: "train" }, { spec: { parallelism: 5 } });
  const passed = { admissionChecks: [{ name, state: "Ready", message: "", lastTransitionTime }] };
  // A late event or a sweep may have seen the edit all the same, and deleted the Workload already.
  await ignoring(
    [404],
    client.patchStatus(workloads, { namespace: s.namespace, name: reserved.metadata.name }, passed),
  );
  await s.eventually("it asks for five pods", async () => (await s.workload("train"))?.spec.podSets[0].count === 5);
  expect((await s.job("train")).status.startTime).toBeUndefined();
});

test("a job cannot ride on another's Workload, in its own namespace or beyond", async () => {
  const [s, other] = await Promise.all([tenantScene(), scene()]);
  await Promise.all([s.queue({ dispatch: false }), other.queue({ dispatch: false })]);
  await Promise.all([s.tenant.submit("train"), other.submit("train")]);
  const [own, foreign] = await Promise.all([s.reaches("train", "Admitted"), other.reaches("train", "Admitted")]);
  const targets = [
    own.metadata.name,
    foreign.metadata.name,
    `../../${other.namespace}/workloads/${foreign.metadata.name}`,
    "..",
  ];
  for (const [at, target] of targets.entries()) {
    await s.tenant.submit(`rider-${at}`, { annotations: { [KUEUE.prebuiltWorkload]: target } });
    await s.reconcile(`rider-${at}`);
    expect((await s.job(`rider-${at}`)).spec.suspend).toBe(true);
  }
  for (const [place, { metadata }] of [
    [s, own],
    [other, foreign],
  ]) {
    const { uid, deletionTimestamp, ownerReferences } = (await place.workload("train")).metadata;
    expect([uid, deletionTimestamp, ownerReferences]).toEqual([metadata.uid, undefined, metadata.ownerReferences]);
  }
});

test("Berth's own marks on a job reach neither its Workload nor its copy", async () => {
  const s = await tenantScene();
  await s.queue();
  const marks = Object.fromEntries([KUEUE.origin, KUEUE.jobUid, ...Object.values(MARK)].map((key) => [key, "forged"]));
  await s.tenant.submit("train", { labels: marks, annotations: marks });
  const copy = await s.job("train", await s.running("train"));
  const forgedIn = (fields) => Object.keys(fields).filter((key) => fields[key] === "forged");
  const workload = (await s.workload("train")).metadata;
  expect([...forgedIn(workload.labels), ...forgedIn(workload.annotations)]).toEqual([]);
  expect(
    [...forgedIn(copy.metadata.labels), ...forgedIn(copy.metadata.annotations)].filter((key) =>
      key.startsWith("berth.dev"),
    ),
  ).toEqual([]);
  expect(copy.metadata.labels[KUEUE.origin]).toBe("multikueue");
});

test("a job cannot be put down to another user", async () => {
  const s = await tenantScene();
  const annotations = { [MARK.submitter]: "another" };
  const made = await s.tenant.submit("queued", { annotations });
  expect(made.metadata.annotations[MARK.submitter]).toBe(s.namespace);
  await expect(s.tenant.edit("queued", { metadata: { annotations } })).rejects.toThrow("is set by Berth");
  await s.tenant.submit("later", { queue: null, annotations, spec: { suspend: true } });
  const labels = { [KUEUE.queueName]: "main" };
  await expect(s.tenant.edit("later", { metadata: { labels } })).rejects.toThrow("is set by Berth");
});

test("a job of a dispatching queue cannot be made to run on the manager", async () => {
  const s = await tenantScene();
  await Promise.all([s.queue(), s.queue({ name: "local", dispatch: false })]);
  const native = await s.tenant.submit("native", { spec: { managedBy: "kubernetes.io/job-controller" } });
  expect(native.spec.managedBy).toBe(KUEUE.multiKueue);
  await s.tenant.submit("own", { spec: { managedBy: "example.com/mine" } });
  await s.tenant.submit("moved", { queue: null, spec: { suspend: true } });
  await s.tenant.edit("moved", labelled({ [KUEUE.queueName]: "main" }));
  for (const name of ["own", "moved"]) {
    expect(conditionOf(await s.reaches(name, "QuotaReserved", "False"), "QuotaReserved").message).toMatch(/managedBy/);
    expect((await s.job(name)).spec.suspend).toBe(true);
  }
});

test("a job cannot widen its queue's placement policy", async () => {
  const s = await tenantScene();
  const policy = (name, clusterNames) =>
    s.create(placementPolicies, {
      metadata: { name: `${s.namespace}-${name}` },
      spec: { placementType: "PickFixed", clusterNames },
    });
  const [narrow, wide] = await Promise.all([policy("narrow", ["worker-1"]), policy("wide", ["worker-1", "worker-2"])]);
  await s.queue({ annotations: { [OPTION.placementPolicy]: narrow.metadata.name } });
  const widened = { [OPTION.placementPolicy]: wide.metadata.name };
  await s.tenant.submit("elsewhere", { annotations: { ...widened, [OPTION.clusters]: "worker-2" } });
  await s.tenant.submit("anywhere", { annotations: widened });
  expect((await s.running("anywhere")).name).toBe("worker-1");
  await s.reaches("elsewhere", "QuotaReserved", "False");
  expect(await s.copies("elsewhere")).toEqual([]);
});

test("the tenant of these tests may write neither its Workload nor another namespace", async () => {
  const s = await tenantScene();
  await s.queue({ dispatch: false });
  await s.tenant.submit("big", TOO_BIG);
  const { metadata } = await s.reaches("big", "QuotaReserved", "False");
  const { client } = s.tenant;
  await expect(client.patchStatus(workloads, metadata, { clusterName: "worker-1" })).rejects.toThrow(/403/);
  await expect(client.create(jobs, aJob("default", "elsewhere"))).rejects.toThrow(/403/);
});
