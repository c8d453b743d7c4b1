// No operator runs here. With BERTH_TEST_CRDS, a folder of the projects' own CRD files, their schemas judge what Berth writes.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { beforeAll, expect, test } from "vitest";
import { crds } from "../../lib/controllers/deploy-crds/crd.ts";
import { awaitEstablished } from "../../lib/controllers/deploy-crds/install.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { pods } from "../../lib/model/api/core.ts";
import { resourceFlavors, topologies } from "../../lib/model/api/kueue.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { isSuspended } from "../../lib/model/jobs/job.ts";
import { resourceOf } from "../../lib/model/jobs/kinds.ts";
import { templatesOf } from "../../lib/model/jobs/pod-sets.ts";
import { PARENT_KINDS, replicaLabels } from "../../lib/model/pods/parents.ts";
import { kindCalled, RUNTIME, SAMPLES, template } from "../jobs/samples.ts";
import { stage } from "../pods/stage.ts";
import { sharedFleet } from "../support/index.ts";
import { quotaIn } from "../support/objects.ts";
import { waitsBecause } from "./tools.ts";

const runtimes = kindCalled("TrainJob.trainer.kubeflow.org").runtime.types[1];
const leaderWorkerSets = PARENT_KINDS.at(-1).resource;
const labels = { [KUEUE.queueName]: "main" };

function crdOf({ group, version, kind, plural }) {
  const folder = process.env.BERTH_TEST_CRDS;
  if (folder) return load(readFileSync(join(folder, `${group}_${plural}.yaml`), "utf8"));
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: version, served: true, storage: true, schema, subresources: { status: {} } }];
  return {
    metadata: { name: `${plural}.${group}`, annotations: { "api-approved.kubernetes.io": "unapproved, a stand-in" } },
    spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
  };
}

beforeAll(async () => {
  const { manager, workers, handle } = await sharedFleet();
  for (const type of [...Object.keys(SAMPLES).map(kindCalled), runtimes, leaderWorkerSets]) {
    const install = async ({ client }) =>
      awaitEstablished(client, (await client.with({ deadlineMs: 60_000 }).apply(crds, crdOf(type))).metadata.name);
    await Promise.all([manager, workers[1]].map(install));
  }
  await handle("reconcile-cluster", { type: "ClusterChanged", name: "worker-2" });
});

const cases = Object.keys(SAMPLES).flatMap((name) => [
  ...(kindCalled(name).managedBy ? [[name, "as a copy"]] : []),
  ...(kindCalled(name).withHold || name.endsWith("Job.kubeflow.org") ? [] : [[name, "in place"]]),
]);

test.each(cases)("a %s runs %s", async (name, how) => {
  const s = await stage();
  const [kind, { spec, active, done }, key] = [
    kindCalled(name),
    SAMPLES[name],
    { namespace: s.namespace, name: "train" },
  ];
  const { client } = how === "in place" ? s.manager : s.workers[1];
  await s.manager.client.patch(resourceFlavors, { name: s.namespace }, { spec: { nodeLabels: { pool: "a" } } });
  await s.queue({ quota: { cpu: "3", memory: "9Gi" }, dispatch: how !== "in place" });
  for (const cluster of kind.runtime ? [s.manager, s.workers[1]] : [])
    await s.create(resourceOf(runtimes), { metadata: { name: "torch" }, spec: RUNTIME }, cluster);
  const read = async (from) => ({ kind, object: await from.get(resourceOf(kind), key) });
  expect(isSuspended({ kind, object: await s.create(resourceOf(kind), { metadata: { ...key, labels }, spec }) })).toBe(
    true,
  );

  await s.eventually("it is started", async () => (await read(client)).object && !isSuspended(await read(client)));
  for (const each of templatesOf(await read(client))) expect(each.spec.nodeSelector).toEqual({ pool: "a" });
  await s.submit("behind");
  await waitsBecause(s, "behind", /cpu/);
  await client.patchStatus(resourceOf(kind), key, active);
  await s.eventually("the manager shows it active", async () => kind.isActive((await read(s.manager.client)).object));
  if (!done) return;
  await client.patchStatus(resourceOf(kind), key, done);
  expect(conditionOf(await s.reaches("train", "Finished"), "Finished").reason).toBe("Succeeded");
});

test("each replica of a LeaderWorkerSet is a group of its leader and workers", async () => {
  const s = await stage();
  await s.queue({ quota: { cpu: "4" }, dispatch: false });
  const serving = { metadata: { labels: { app: "llm" } }, spec: { containers: template().spec.containers } };
  const spec = {
    replicas: 2,
    startupPolicy: "LeaderCreated",
    leaderWorkerTemplate: { size: 3, leaderTemplate: serving, workerTemplate: serving },
  };
  const draft = { metadata: { name: "llm", labels }, spec };
  await expect(
    s.create(leaderWorkerSets, { ...draft, spec: { ...spec, startupPolicy: "LeaderReady" } }),
  ).rejects.toThrow("starts whole");
  const { leaderTemplate, workerTemplate } = (await s.create(leaderWorkerSets, draft)).spec.leaderWorkerTemplate;
  for (const replica of [0, 1]) {
    for (const [at, { metadata, spec }] of [leaderTemplate, workerTemplate, workerTemplate].entries()) {
      const own = { name: `llm-${replica}-${at}`, labels: { ...metadata.labels, ...replicaLabels("llm", replica) } };
      await s.create(pods, { metadata: { ...metadata, ...own }, spec });
    }
  }
  await s.has("llm", 3, 3);
  await s.eventually("both groups are whole", async () => {
    const shapes = (await s.workloads()).map(({ spec }) =>
      spec.podSets.map(({ name, count }) => `${name} ${count}`).join(),
    );
    expect(shapes).toEqual(Array(2).fill("leader 1,worker 2"));
    return true;
  });
});

test("a LeaderWorkerSet's leader and workers may ask for one rack together", async () => {
  const s = await stage();
  await s.queue({ dispatch: false });
  const metadata = { name: `${s.namespace}-racks` };
  await s.create(topologies, { metadata, spec: { levels: [{ nodeLabel: "example.com/rack" }] } });
  await s.create(resourceFlavors, { metadata, spec: { topologyName: metadata.name, nodeLabels: { racks: "yes" } } });
  await s.queue({ name: "racks", dispatch: false, spec: { resourceGroups: quotaIn(metadata.name, { cpu: "4" }) } });
  const annotations = {
    "kueue.x-k8s.io/podset-required-topology": "example.com/rack",
    "kueue.x-k8s.io/podset-group-name": "replica",
  };
  const serving = { metadata: { annotations }, spec: { containers: template().spec.containers } };
  const made = await s.create(leaderWorkerSets, {
    metadata: { name: "llm", labels: { [KUEUE.queueName]: "racks" } },
    spec: { leaderWorkerTemplate: { size: 3, leaderTemplate: serving, workerTemplate: serving } },
  });
  const { leaderTemplate, workerTemplate } = made.spec.leaderWorkerTemplate;
  for (const [at, { metadata, spec }] of [leaderTemplate, workerTemplate, workerTemplate].entries()) {
    const own = { name: `llm-${at}`, labels: { ...metadata.labels, ...replicaLabels("llm", 0) } };
    await s.create(pods, { metadata: { ...metadata, ...own }, spec });
  }
  await s.eventually("the whole group competes for a rack", async () => {
    const [workload] = await s.workloads();
    expect(workload.spec.podSets.map((each) => each.topologyRequest.podSetGroupName)).toEqual(["replica", "replica"]);
    expect(conditionOf(workload, "QuotaReserved")).toMatchObject({ reason: "Pending" });
    return true;
  });
});
