import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { KubeClient } from "../../lib/clients/kube/client.ts";
import { parseUntrustedKubeconfig } from "../../lib/clients/kube/kubeconfig.ts";
import { transportFor } from "../../lib/clients/kube/transport.ts";
import { KEYS_SECRET } from "../../lib/clients/manager/path-keys.ts";
import { crdsOf, MANAGER_BUNDLES } from "../../lib/controllers/deploy-crds/bundles.ts";
import { crdManifest, crds, REVISION, REVISION_ANNOTATION } from "../../lib/controllers/deploy-crds/crd.ts";
import { destroyCrds } from "../../lib/controllers/deploy-crds/destroy.ts";
import {
  awaitEstablished,
  carryOutInstall,
  installCrds,
  planInstall,
} from "../../lib/controllers/deploy-crds/install.ts";
import { deployManager } from "../../lib/controllers/deploy-crds/manager.ts";
import { mutatingWebhooks, validatingWebhooks } from "../../lib/model/api/admission-registration.ts";
import { secrets } from "../../lib/model/api/core.ts";
import { clusterQueues } from "../../lib/model/api/kueue.ts";
import { KUEUE, MARK } from "../../lib/model/api/names.ts";
import { parseParameters } from "../../lib/model/api/parameters.ts";
import { messageOf } from "../../lib/model/api/problems.ts";
import { verticalPodAutoscalerCheckpoints, verticalPodAutoscalers } from "../../lib/model/api/vpa.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { eventually, startControlPlane } from "../support/index.ts";
import { berth, kubectl } from "./kubectl.ts";

const VPA = "verticalpodautoscalers.autoscaling.k8s.io";
const CHECKPOINT = "verticalpodautoscalercheckpoints.autoscaling.k8s.io";
const QUEUE = "queues.scheduling.volcano.sh";

let cluster;
let client;
beforeAll(async () => {
  cluster = await startControlPlane();
  client = cluster.client;
});
afterAll(() => cluster?.stop());

/** Without what the API server's controllers go on writing after a CRD is established. */
const written = ({ metadata, spec }) => ({ metadata: { ...metadata, resourceVersion: "" }, spec });
const outcomes = (results) => results.map(({ outcome }) => outcome);
const cleanUp = (...bundles) =>
  onTestFinished(async () => void (await destroyCrds(client, bundles, { confirm: true })));

/** A client that notes every request that is not a read. */
function watched(transport = client.connection.transport) {
  const writes = [];
  const noting = (request) => {
    if (request.method !== "GET") writes.push(`${request.method} ${request.path}`);
    return transport(request);
  };
  return { writes, client: new KubeClient("watched", noting, { deadlineMs: 60_000 }) };
}

/** The first CRD of a bundle, as another installer would have made it. */
async function installForeign(bundle, change = (_spec) => {}) {
  const { metadata, spec } = structuredClone(crdManifest(crdsOf([bundle])[0]));
  change(spec);
  const { name, annotations } = metadata;
  const draft = { metadata: { name, annotations, labels: { [MARK.installedBy]: "Helm" } }, spec };
  await client.with({ fieldManager: "helm" }).create(crds, draft);
  await awaitEstablished(client, name);
  onTestFinished(() => kubectl(cluster, ["delete", "crd", name, "--ignore-not-found"]).then(() => {}));
  return client.get(crds, { name });
}

test("the VPA bundle deploys, serves objects, writes nothing twice, and is destroyed only on purpose", async () => {
  const flags = ["vpa", "--kubeconfig", cluster.kubeconfig];
  expect((await berth(["crds", "deploy", ...flags])).out).toBe(`${VPA} created\n${CHECKPOINT} created\n`);

  const metadata = { namespace: "default", name: "web" };
  const spec = { targetRef: { kind: "Deployment", name: "web" }, updatePolicy: { updateMode: "Off" } };
  await client.create(verticalPodAutoscalers, { metadata, spec });
  const status = { recommendation: { containerRecommendations: [{ target: { cpu: "250m", memory: 1024 } }] } };
  expect(await client.patchStatus(verticalPodAutoscalers, metadata, status)).toMatchObject({ spec, status });
  const history = { lastUpdateTime: null, cpuHistogram: { totalWeight: 0.5, bucketWeights: { 3: 10000 } } };
  expect((await client.create(verticalPodAutoscalerCheckpoints, { metadata, status: history })).status).toEqual(
    history,
  );
  const boost = { spec: { startupBoost: { cpu: { type: "Factor" } } } };
  await expect(client.patch(verticalPodAutoscalers, metadata, boost)).rejects.toThrow("spec.startupBoost.cpu.factor");

  const second = watched();
  expect(outcomes(await installCrds(second.client, ["vpa"]))).toEqual(["unchanged", "unchanged"]);
  expect(second.writes).toEqual([]);

  await client.delete(verticalPodAutoscalers, metadata);
  const refused = await berth(["crds", "destroy", ...flags]);
  expect(refused).toMatchObject({ ok: false, err: expect.stringContaining(`1 of ${CHECKPOINT}`) });
  expect(await client.listMetadata(crds)).toHaveLength(2);

  expect((await berth(["crds", "destroy", ...flags, "--confirm"])).out).toBe(`${VPA} deleted\n${CHECKPOINT} deleted\n`);
  expect(await client.listMetadata(crds)).toEqual([]);
  expect(outcomes(await destroyCrds(client, ["vpa"]))).toEqual(["absent", "absent"]);
});

test("drift is repaired, others' annotations stay, and a newer revision is left alone", async () => {
  cleanUp("vpa");
  await installCrds(client, ["vpa"]);
  const drift = { metadata: { annotations: { note: "kept" } }, spec: { names: { shortNames: ["other"] } } };
  await client.patch(crds, { name: VPA }, drift);
  const newer = { metadata: { annotations: { [REVISION_ANNOTATION]: `${REVISION + 1}` } } };
  const before = await client.patch(crds, { name: CHECKPOINT }, newer);

  expect(outcomes(await installCrds(client, ["vpa"]))).toEqual(["updated", "newer"]);
  expect(await client.get(crds, { name: VPA })).toMatchObject({ ...drift, spec: { names: { shortNames: ["vpa"] } } });
  expect(written(await client.get(crds, { name: CHECKPOINT }))).toEqual(written(before));
});

test("another installer's CRD survives Deploy and Destroy until it is adopted, and adoption ends its conversion", async () => {
  cleanUp("vpa");
  const foreign = await installForeign("vpa", (spec) => {
    const clientConfig = { url: "https://127.0.0.1:1/convert" };
    spec.conversion = { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
    spec.versions = [{ ...spec.versions[0], subresources: undefined }];
  });
  const [found] = await installCrds(client, ["vpa"]);
  expect(found).toEqual({ name: VPA, outcome: "foreign", why: expect.stringMatching(/Helm.*no status subresource/) });
  expect(outcomes(await destroyCrds(client, ["vpa"], { confirm: true }))).toEqual(["foreign", "deleted"]);
  expect(written(await client.get(crds, { name: VPA }))).toEqual(written(foreign));

  const steps = await planInstall(client, ["vpa"], { adopt: true });
  await client.patch(crds, { name: VPA }, { metadata: { annotations: { note: "after the preflight" } } });
  expect(outcomes(await carryOutInstall(client, steps))).toEqual(["adopted", "created"]);
  const adopted = await client.get(crds, { name: VPA });
  expect([adopted.metadata.uid, adopted.spec.conversion]).toEqual([foreign.metadata.uid, { strategy: "None" }]);
  expect(outcomes(await installCrds(client, ["vpa"]))).toEqual(["unchanged", "unchanged"]);
});

test("one CRD that cannot be installed stops all before the first write", async () => {
  await installForeign("volcano", (spec) => Object.assign(spec.versions[0], { name: "v1alpha9" }));
  const { client: noting, writes } = watched();
  await expect(installCrds(noting, ["vpa", "volcano"])).rejects.toThrow(`${QUEUE} belongs to Helm, and does not serve`);
  await expect(installCrds(noting, ["vpa", "volcano"], { adopt: true })).rejects.toThrow("stored as v1alpha9");
  await expect(installCrds(noting, ["vpa", "vap"])).rejects.toThrow('There is no bundle "vap"');
  expect(writes).toEqual([]);
});

test("the command finds its cluster as kubectl does", async () => {
  const KUBECONFIG = [join(tmpdir(), "no-such-kubeconfig"), cluster.kubeconfig, cluster.kubeconfig].join(delimiter);
  expect((await berth(["crds", "destroy", "vpa"], { KUBECONFIG })).out).toContain(`${VPA} absent`);
  const wrong = await berth(["crds", "destroy", "vpa", "--context", "prod"], { KUBECONFIG });
  expect(wrong).toMatchObject({ ok: false, err: expect.stringContaining("has no context prod") });
});

test("with GitOps, the rendered files and the installer's few rights make a whole manager", async () => {
  const out = mkdtempSync(join(tmpdir(), "berth-render-"));
  onTestFinished(() => rmSync(out, { recursive: true }));
  const apiUrl = "https://127.0.0.1:1";
  const gitops = { parameters: parseParameters({ gitops: "true" }), stack: "one", apiUrl };
  await expect(deployManager({ ...gitops, manager: client }, MANAGER_BUNDLES)).rejects.toThrow("berth render");

  await installForeign("volcano");
  expect(await berth(["render", "kueue", "berth", "vpa", "--out", out, "--api-url", apiUrl])).toMatchObject({
    ok: true,
  });
  expect(readdirSync(out)).toEqual(expect.arrayContaining(["crd-verticalpodautoscalers.yaml", "rbac.yaml"]));
  expect(await kubectl(cluster, ["apply", "-f", out])).toMatchObject({ ok: true });
  expect(new Set(outcomes(await installCrds(client, ["kueue", "berth", "vpa"])))).toEqual(new Set(["unchanged"]));

  const installer = watched(transportFor(parseUntrustedKubeconfig(cluster.kubeconfigFor("installer"))));
  const deploy = () => deployManager({ ...gitops, manager: installer.client }, MANAGER_BUNDLES);
  await deploy();
  expect(installer.writes.filter((write) => /apiextensions|rbac/.test(write))).toEqual([]);
  const entries = async () => {
    const both = [mutatingWebhooks, validatingWebhooks].map((resource) => client.get(resource, { name: "berth" }));
    return (await Promise.all(both)).flatMap(({ webhooks }) => webhooks);
  };
  const installed = await entries();
  expect(installed.filter(({ name }) => name.includes("volcano"))).toEqual([]);

  const files = readdirSync(out)
    .map((name) => readFileSync(join(out, name), "utf8"))
    .join();
  const { url } = installed.find(({ name }) => name === "queued-jobs.berth.dev").clientConfig;
  const root = (await client.get(secrets, { namespace: "kueue-system", name: KEYS_SECRET })).data.current;
  for (const secret of [url.split("/").at(-1), root, "{key}"]) expect(files).not.toContain(secret);
  expect(files).toContain(`${apiUrl}/kueue/validate`);
  for (const how of [[], ["--server-side"]]) {
    expect(await kubectl(cluster, ["apply", ...how, "-f", join(out, "webhooks.yaml")])).toMatchObject({ err: "" });
    expect(await entries()).toEqual(expect.arrayContaining(installed));
  }

  await client.patch(crds, { name: QUEUE }, { metadata: { annotations: { "berth.dev/serve": "true" } } });
  await deploy();
  expect((await entries()).map(({ name }) => name)).toContain("mutatequeue.volcano.sh");
  for (const resource of [mutatingWebhooks, validatingWebhooks]) await client.delete(resource, { name: "berth" });
});

test("with the functions down, only a write that needs them fails, and nothing holds up a Destroy", async () => {
  await installCrds(client, ["kueue"]);
  const metadata = { name: "held", finalizers: [KUEUE.finalizer] };
  const patch = (fields) => client.patch(clusterQueues, metadata, fields);
  await eventually("the API server has dropped the webhooks", () => client.create(clusterQueues, { metadata }));
  await expect(patch({ spec: { cohort: "a" } })).rejects.toThrow("Write cohortName");
  await patch({ spec: { cohort: "a", cohortName: "a" } });
  const older = { namespace: "default", name: "older" };
  const podSets = [{ template: {} }];
  await client.create(workloads, { metadata: older, spec: { podSets, priorityClassName: "a" } });

  const down = { manager: client, parameters: parseParameters({}), stack: "one", apiUrl: "https://127.0.0.1:1" };
  await deployManager(down, ["kueue"]);
  const dry = client.with({ dryRun: true });
  for (const [spec, webhook] of [
    [{ cohort: "b" }, "clusterqueues.spelling"],
    [{ stopPolicy: "Hold" }, "quota.validation"],
  ]) {
    const write = () => dry.patch(clusterQueues, metadata, { spec }).then(() => "", messageOf);
    await eventually(`${webhook} is called`, async () => (await write()).includes(webhook));
  }
  await patch({ metadata: { finalizers: [KUEUE.finalizer, "example.com/other"] } });
  await patch({ metadata: { finalizers: [KUEUE.finalizer] } });
  await client.patchStatus(clusterQueues, metadata, { pendingWorkloads: 1 });
  await client.patch(workloads, older, { spec: { priority: 7, active: false } });
  await client.create(workloads, { metadata: { ...older, name: "current" }, spec: { podSets } });
  expect(new Set(outcomes(await destroyCrds(client, ["kueue"], { confirm: true })))).toEqual(new Set(["deleted"]));
});
