import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { applyManifests, resourceOf } from "../../lib/controllers/deploy-crds/manifest.ts";
import { managerRbac, workerRbac } from "../../lib/controllers/deploy-crds/rbac.ts";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { configMaps, namespaces } from "../../lib/model/api/core.ts";
import { KUEUE, MARK } from "../../lib/model/api/names.ts";
import { jobSet } from "../../lib/model/jobs/kinds/job-set.ts";
import { aJob, eventually, jobs, scene, startFleet } from "../support/index.ts";
import { serveKind } from "../support/serve-kind.ts";
import { webhookOn } from "./tools.ts";

// These tests change what Berth may do on a worker, and say when the collector runs, so they have a fleet to themselves.

const SYSTEM = "kueue-system";
const RBAC = workerRbac(SYSTEM, { carry: true });
const MOUNTING = { podSpec: { volumes: [{ name: "settings", configMap: { name: "settings" } }] } };

let fleet;
let worker;

/** An API server takes a moment to heed a role. */
const untilBerth = ({ client }, allowed, resourceAttributes) =>
  eventually(`Berth's right to ${JSON.stringify(resourceAttributes)} is ${allowed}`, async () => {
    const body = { spec: { groups: ["berth:runtime"], resourceAttributes } };
    const { status } = await client.json("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { body });
    return status.allowed === allowed;
  });

beforeAll(async () => {
  fleet = await startFleet({ workers: 1, schedules: false });
  [worker] = fleet.workers;
  await applyManifests(worker.client, RBAC);
  await applyManifests(fleet.manager.client, managerRbac(SYSTEM, { carry: true }));
  await untilBerth(worker, true, { verb: "create", resource: "configmaps" });
  await untilBerth(fleet.manager, true, { verb: "get", resource: "configmaps" });
  await eventually("the worker has its WorkerCluster", () =>
    fleet.manager.client.patch(workerClusters, { name: worker.name }, { spec: { carry: ["ConfigMap"] } }),
  );
});
afterAll(() => fleet?.stop());

/** A scene in which a job has brought a ConfigMap to the worker, and has gone. */
async function withUnusedConfigMap() {
  const s = await scene(fleet);
  await s.queue();
  await s.create(configMaps, { metadata: { name: "settings" }, data: { from: "manager" } });
  await s.submit("earlier", MOUNTING);
  await s.running("earlier");
  await s.manager.client.delete(jobs, { namespace: s.namespace, name: "earlier" });
  await s.gone("earlier");
  const key = { namespace: s.namespace, name: "settings" };
  return { s, key, carried: () => worker.client.get(configMaps, key) };
}

test("the collector keeps carried objects while it cannot list every kind of copy", async () => {
  const { s, carried } = await withUnusedConfigMap();
  const role = RBAC.find(({ kind, metadata }) => kind === "ClusterRole" && metadata.name === "berth-worker");
  const jobSets = { verb: "list", group: "jobset.x-k8s.io", resource: "jobsets" };
  async function allowJobSets(allowed) {
    const rules = role.rules.filter(({ apiGroups }) => allowed || !apiGroups.includes(jobSets.group));
    await worker.client.patch(resourceOf(role), role.metadata, { rules });
    await untilBerth(worker, allowed, jobSets);
  }
  await serveKind(worker, jobSet);
  onTestFinished(() => allowJobSets(true));
  await allowJobSets(false);

  // That this goes shows that the collector did reach the worker.
  const { uid } = await s.manager.client.getMetadata(namespaces, { name: "kube-system" });
  const marks = { labels: { [KUEUE.origin]: "multikueue" }, annotations: { [MARK.manager]: uid } };
  const orphan = aJob(s.namespace, "orphan", { queue: null, ...marks, spec: { suspend: true } });
  await worker.client.with({ fieldManager: "berth" }).create(jobs, orphan);
  await s.invoke("collect-garbage");
  await s.gone("orphan");
  expect((await carried())?.data).toEqual({ from: "manager" });

  await allowJobSets(true);
  await s.invoke("collect-garbage");
  expect(await carried()).toBeUndefined();
});

test("a carried object that is deleted between its read and its write is carried again, and the job starts", async () => {
  const { s, key, carried } = await withUnusedConfigMap();
  const { uid } = (await carried()).metadata;
  // The worker holds up Berth's write while the object goes, as it would by the collector's hand.
  const rule = { apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["UPDATE"] };
  const deleteIt = async ({ request }) => {
    if (request.oldObject?.metadata.uid === uid) await worker.client.delete(configMaps, key);
    return { allowed: true };
  };
  await webhookOn(s, worker, deleteIt, [rule]);

  await s.submit("later", MOUNTING);
  await s.running("later");
  const again = await carried();
  expect(again.data).toEqual({ from: "manager" });
  expect(again.metadata.uid).not.toBe(uid);
  expect(conditionOf(await s.workload("later"), "berth.dev/Refused")).toBeUndefined();
});
