import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { pathOf } from "../../lib/clients/kube/paths.ts";
import { crdName, crds } from "../../lib/controllers/deploy-crds/crd.ts";
import { admissionPolicies } from "../../lib/model/api/admission-registration.ts";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { holds } from "../../lib/model/api/conditions.ts";
import { configMaps, namespaces, pods } from "../../lib/model/api/core.ts";
import {
  admissionChecks,
  clusterQueues,
  localQueues,
  multiKueueClusters,
  multiKueueConfigs,
  resourceFlavors,
} from "../../lib/model/api/kueue.ts";
import { toTimestamp } from "../../lib/model/api/meta.ts";
import { COPY_FINALIZER, KUEUE, MARK } from "../../lib/model/api/names.ts";
import { VOLCANO, volcanoQueues } from "../../lib/model/api/volcano.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { workloadNameOf } from "../../lib/model/jobs/job.ts";
import { kindNamed } from "../../lib/model/jobs/kinds.ts";
import { BACKUP_CONFIG_MAP } from "../../lib/tools/migrate/backup.ts";
import { CALLERS, deployments } from "../../lib/tools/migrate/installation.ts";
import { serveFleet } from "../../lib/tools/sandbox/fleet.ts";
import { newClusters } from "../../lib/tools/sandbox/fleet-clusters.ts";
import { registerWorker } from "../../lib/tools/sandbox/install.ts";
import { commandOn } from "../cli/acting.ts";
import { connect } from "../support/fleet.ts";
import { aJob, eventually, jobs } from "../support/index.ts";
import { quotaIn } from "../support/objects.ts";
import { CONTROLLER, installOnManager, installOnWorker, SYSTEM, trueSince } from "./kueue.ts";

// One story: each test starts where the last one ended.

const namespace = "team";
/** For so long, dispatch may go by what it last read of a worker. */
const WORKER_REMEMBERED_MS = 5500;
const ORIGIN = "fleet-a";
const CONFIGURATION = `apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
multiKueue: { origin: ${ORIGIN} }
integrations: { frameworks: [batch/job, pod, example.com/notebook] }
`;

const directory = mkdtempSync(join(tmpdir(), "berth-test-"));
const cleanup = new AsyncDisposableStack();
const workloadNames = {};
const heldBack = new Set();
let clusters, manager, worker, berth, installed, untouched;

const workload = (name) => manager.get(workloads, { namespace, name: workloadNames[name] });
const copy = (name) => worker.get(jobs, { namespace, name });
const podsOf = (name) => worker.listMetadata(pods, { namespace, labelSelector: `job-name=${name}` });
const runs = (name) => eventually(`${name} has a pod`, async () => (await podsOf(name))[0]);
const endPod = async (name) =>
  worker.patchStatus(pods, { namespace, name: (await runs(name)).name }, { phase: "Succeeded" });
const completes = (name) =>
  eventually(`${name} is complete`, async () => holds(await manager.get(jobs, { namespace, name }), "Complete"));
const findings = async (flags) => {
  const { code, stdout } = await berth(`migrate ${flags} -o json`);
  return { code, lines: JSON.parse(stdout).map(({ effect, object, message }) => `${effect} ${object}: ${message}`) };
};

/** A suspension or any other edit of a Job's spec moves its generation. */
const identities = (...names) =>
  Promise.all(
    names.map(async (name) => {
      const { uid, generation, deletionTimestamp } = (await copy(name)).metadata;
      const offer = await worker.get(workloads, { namespace, name: workloadNames[name] });
      const others = [offer.metadata, (await workload(name)).metadata, ...(await podsOf(name))];
      return { uid, generation, deletionTimestamp, others: others.map((each) => each.uid) };
    }),
  );

async function installation() {
  const callers = await Promise.all(Object.values(CALLERS).map((type) => manager.list(type)));
  const { metadata, spec } = await manager.get(crds, { name: crdName(workloads) });
  return {
    callers: callers.flatMap(({ items }) =>
      items
        .filter((each) => each.webhooks ?? each.spec?.service)
        .map((each) => [each.metadata.name, each.webhooks ?? each.spec]),
    ),
    crd: { labels: metadata.labels, spec },
    replicas: (await manager.get(deployments, CONTROLLER)).spec.replicas,
  };
}

/** A job as MultiKueue leaves it at each of its steps: queued, offered, started, claimed. */
async function leftByKueue(name, step) {
  const admitted = { ...trueSince("Admitted"), lastTransitionTime: toTimestamp(Date.now() - 86_400_000) };
  const reached = (each) => ["queued", "offered", "started", "claimed"].indexOf(step) >= each;
  const job = await manager.create(
    jobs,
    aJob(namespace, name, { spec: { suspend: !reached(3), managedBy: KUEUE.multiKueue } }),
  );
  const key = { namespace, name: workloadNameOf({ kind: kindNamed("Job.batch"), object: job }) };
  workloadNames[name] = key.name;
  const spec = {
    queueName: "main",
    priority: 0,
    active: true,
    podSets: [{ name: "main", count: 1, template: { spec: job.spec.template.spec } }],
  };
  const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name, uid: job.metadata.uid, controller: true }];
  const metadata = {
    ...key,
    ownerReferences,
    finalizers: [KUEUE.finalizer],
    labels: { [KUEUE.jobUid]: job.metadata.uid },
  };
  await manager.create(workloads, { metadata, spec });
  if (!reached(1)) return;

  const assignment = { name: "main", count: 1, flavors: { cpu: "default" }, resourceUsage: { cpu: "1" } };
  const check = {
    name: "dispatch",
    state: reached(3) ? "Ready" : "Pending",
    message: "",
    lastTransitionTime: toTimestamp(Date.now()),
  };
  await manager.with({ fieldManager: "kueue-admission" }).patchStatus(workloads, key, {
    admission: { clusterQueue: "main", podSetAssignments: [assignment] },
    admissionChecks: [check],
    conditions: [trueSince("QuotaReserved"), ...(reached(3) ? [admitted] : [])],
    ...(reached(3) ? { clusterName: "worker-1" } : { nominatedClusterNames: ["worker-1"] }),
  });
  const labels = { [KUEUE.origin]: ORIGIN };
  const offer = await worker.create(workloads, { metadata: { ...key, labels }, spec: { ...spec, active: reached(2) } });
  if (!reached(2)) return heldBack.add(offer.metadata.uid);
  await worker.create(jobs, aJob(namespace, name, { labels: { ...labels, [KUEUE.prebuiltWorkload]: key.name } }));
  await runs(name);
  if (name === "long") await becomesReady(name);
}

/** MultiKueue mirrors the copy's status. With waitForPodsReady off, Kueue says nothing of it on the Workload. */
async function becomesReady(name) {
  const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
  await worker.patchStatus(pods, { namespace, name: (await runs(name)).name }, status);
  await eventually(`${name} is ready`, async () => (await copy(name)).status.ready === 1);
  await manager.patchStatus(jobs, { namespace, name }, { active: 1, ready: 1, startTime: toTimestamp(Date.now()) });
}

async function submit(name) {
  const draft = aJob(namespace, name);
  await eventually(
    "new jobs are held",
    async () => (await manager.with({ dryRun: true }).create(jobs, draft)).spec.suspend,
  );
  const object = await manager.create(jobs, draft);
  workloadNames[name] = workloadNameOf({ kind: kindNamed("Job.batch"), object });
}

beforeAll(async () => {
  clusters = newClusters(cleanup, { directory, namespace: SYSTEM, workers: 1, nodes: false });
  const planes = await clusters.ready;
  [manager, worker] = [planes.manager.client, planes.workers[0].client];
  berth = commandOn(planes.manager.kubeconfig);
  const olderQueue = {
    metadata: { name: "main" },
    spec: {
      cohortName: "research",
      namespaceSelector: {},
      resourceGroups: quotaIn("default", { cpu: "4" }),
      admissionChecksStrategy: { admissionChecks: [{ name: "dispatch" }] },
    },
  };
  await Promise.all([
    installOnManager(cleanup, planes.manager, { configuration: CONFIGURATION, olderQueue }),
    installOnWorker(cleanup, planes.workers[0], ({ metadata }) => heldBack.has(metadata.uid)),
    ...[manager, worker].map((client) => client.create(namespaces, { metadata: { name: namespace } })),
  ]);
  await registerWorker(planes.manager, SYSTEM, "worker-1", await clusters.workerKubeconfig(planes.workers[0]));
  const parameters = { apiGroup: KUEUE.group, kind: multiKueueConfigs.kind, name: "all" };
  await manager.create(multiKueueConfigs, { metadata: { name: "all" }, spec: { clusters: ["worker-1"] } });
  await manager.create(admissionChecks, {
    metadata: { name: "dispatch" },
    spec: { controllerName: KUEUE.multiKueue, parameters },
  });
  await manager.patchStatus(admissionChecks, { name: "dispatch" }, { conditions: [trueSince("Active")] });
  await manager.patchStatus(multiKueueClusters, { name: "worker-1" }, { conditions: [trueSince("Active")] });
  await manager.create(resourceFlavors, { metadata: { name: "default" }, spec: {} });
  await manager.create(localQueues, { metadata: { namespace, name: "main" }, spec: { clusterQueue: "main" } });
  await Promise.all(
    Object.entries({
      long: "claimed",
      ending: "claimed",
      unclaimed: "started",
      offered: "offered",
      queued: "queued",
    }).map(([name, step]) => leftByKueue(name, step)),
  );
  installed = await installation();
  untouched = await identities("long", "unclaimed");
});

afterAll(async () => {
  await cleanup.disposeAsync();
  rmSync(directory, { recursive: true, force: true });
});

test("--check lists what differs, and --apply refuses while something would stop working", async () => {
  const spec = { controllerName: "kueue.x-k8s.io/provisioning-request" };
  await manager.create(admissionChecks, { metadata: { name: "nodes" }, spec });
  const { code, lines } = await findings("--check");
  expect(code).toBe(3);
  expect(lines.filter((line) => !line.startsWith("Differs"))).toEqual([
    expect.stringMatching(/^Stops AdmissionCheck nodes/),
    expect.stringMatching(/^Stops Workload team\/job-ending.*not all ready after 30m/),
  ]);
  for (const words of [
    `--param origin=${ORIGIN}`,
    "no adapter for example.com/notebook:",
    `${workloadNames.offered}: It holds quota and has not started`,
    "APIService v1beta2.visibility",
    "Do not uninstall Kueue's chart",
  ])
    expect(lines).toContainEqual(expect.stringContaining(words));

  expect(await berth("migrate --apply")).toMatchObject({ code: 1, stderr: expect.stringContaining("--force") });
  expect(await installation()).toEqual(installed);
  expect(await manager.get(configMaps, { namespace: SYSTEM, name: BACKUP_CONFIG_MAP })).toBeUndefined();
});

test("--apply takes off all that would call a dead Kueue, and lets no job past its queue", async () => {
  await becomesReady("ending");
  expect(await berth("migrate --apply --force")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("taken over as they run: 3."),
  });
  expect(await installation()).toMatchObject({
    callers: [],
    crd: { labels: { [MARK.installedBy]: "berth" }, spec: { conversion: { strategy: "None" } } },
    replicas: 0,
  });
  expect((await manager.get(clusterQueues, { name: "main" })).spec.cohortName).toBe("research");
  expect(holds(await workload("long"), "PodsReady")).toBe(true);
  expect((await workload("unclaimed")).status.clusterName).toBe("worker-1");
  expect((await workload("offered")).status.admission).toBeUndefined();
  expect(await worker.get(workloads, { namespace, name: workloadNames.offered })).toBeUndefined();
  await expect(manager.create(jobs, aJob(namespace, "early"))).rejects.toThrow("moving from Kueue to Berth");
});

test("once deployed, Berth brings results back, runs the queued jobs and restarts none", async () => {
  await endPod("ending");
  await manager.delete(admissionChecks, { name: "nodes" });
  let hasLooked = false;
  const intercept = {
    deliver: async (target, _, proceed) => (hasLooked || target !== "reconcile-cluster") && proceed(),
  };
  await serveFleet(cleanup, {
    directory,
    params: { origin: ORIGIN },
    clusters: () => clusters,
    schedules: false,
    intercept,
  });
  await connect(directory).invoke("sweep");
  // The worker's own Kueue has its say also about a job that comes before Berth's first look at that worker.
  const first = await eventually("a copy is made", async () => (await copy("offered")) ?? (await copy("queued")));
  expect(first.metadata.labels[KUEUE.prebuiltWorkload]).toBeDefined();
  hasLooked = true;
  await connect(directory).handle("reconcile-cluster", { type: "ClusterChanged", name: "worker-1" });
  await Promise.all([completes("ending"), runs("offered"), runs("queued")]);
  await connect(directory).invoke("collect-garbage");
  expect(await identities("long", "unclaimed")).toEqual(untouched);
  await Promise.all(["unclaimed", "offered"].map((name) => endPod(name).then(() => completes(name))));
  untouched = await identities("long", "queued");
});

test("--back waits for jobs on plain workers, then restores Kueue as it was", async () => {
  await manager.patch(workerClusters, { name: "worker-1" }, { spec: { protocol: "Plain" } });
  await eventually(
    "it counts as plain",
    async () => (await manager.get(workerClusters, { name: "worker-1" })).status.protocol === "Plain",
  );
  const heeded = sleep(WORKER_REMEMBERED_MS);
  await manager.create(volcanoQueues, { metadata: { name: "batch" }, spec: {} });
  const inVolcano = aJob(namespace, "batched", { queue: null, annotations: { [VOLCANO.queueName]: "batch" } });
  await manager.create(jobs, inVolcano);
  await eventually("it is named", async () =>
    (await findings("--back --check")).lines.some((line) => /job-batched.*Volcano Queue/.test(line)),
  );
  await manager.delete(jobs, inVolcano.metadata);
  await heeded;
  await submit("plain");
  await runs("plain");
  const { code, lines } = await findings("--back");
  expect(code).toBe(1);
  expect(lines).toContainEqual(
    expect.stringMatching(/^Blocks Workload team\/job-plain.*must finish first.*plain worker/),
  );
  await berth(`prioritize queued -n ${namespace} --priority 7`);
  await endPod("plain").then(() => completes("plain"));
  await manager.patch(workerClusters, { name: "worker-1" }, { spec: { protocol: "Auto" } });
  await eventually("nothing is in the way", async () => (await findings("--back --check")).code === 0);

  const finalized = async () =>
    (await worker.listMetadata(jobs)).filter(({ finalizers }) => finalizers?.includes(COPY_FINALIZER));
  expect(await finalized()).not.toEqual([]);
  expect(await berth("migrate --back")).toMatchObject({ code: 0 });
  expect(await finalized()).toEqual([]);
  expect((await worker.listMetadata(jobs)).map(({ name }) => name)).toEqual(["long", "queued"]);
  expect(await installation()).toEqual(installed);
  expect(await identities("long", "queued")).toEqual(untouched);
  expect(await manager.listMetadata(admissionPolicies)).toEqual([]);
  expect(await worker.listMetadata(CALLERS.ValidatingWebhookConfiguration)).toEqual([]);

  // MultiKueue deletes a remote Workload whose spec differs, and can take back only the fields that it owns.
  const path = pathOf(workloads, { namespace, name: workloadNames.queued });
  const [local, remote] = await Promise.all(
    [manager, worker].map((client) => eventually("it is read", () => client.json("GET", path))),
  );
  expect(local.spec).toMatchObject({ ...remote.spec, priority: 7 });
  expect(remote.spec.priority).toBe(7);
  const owners = local.metadata.managedFields.filter(({ fieldsV1 }) => fieldsV1["f:status"]?.["f:admission"]);
  expect(owners.map(({ manager }) => manager)).toEqual(["kueue-admission"]);
  expect(JSON.stringify(local.status)).not.toContain("berth.dev");
});

test("deployed beside Kueue, Berth stands by until --apply, and then takes over at once", async () => {
  await connect(directory).invoke("deploy-crds", { action: "deploy" });
  await submit("late");
  await connect(directory).handle("reconcile-job", {
    type: "JobChanged",
    namespace,
    job: { kind: "Job.batch", name: "late" },
  });
  expect(await workload("late")).toBeUndefined();
  expect((await berth("doctor")).stdout).toMatch(/Kueue runs here, so Berth stands by/);

  expect(await berth("migrate --apply")).toMatchObject({ code: 0, stdout: expect.stringContaining("Berth serves") });
  expect(await identities("long", "queued")).toEqual(untouched);
  await Promise.all(["long", "queued", "late"].map((name) => endPod(name).then(() => completes(name))));
});
