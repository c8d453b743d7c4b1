/** What Kueue leaves on real API servers, and as much of its behaviour as a move depends on. */
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { KUEUE_LEADER_LEASE } from "../../lib/clients/manager/control.ts";
import { crdsOf } from "../../lib/controllers/deploy-crds/bundles.ts";
import { crdName, crds } from "../../lib/controllers/deploy-crds/crd.ts";
import { awaitEstablished } from "../../lib/controllers/deploy-crds/install.ts";
import { configMaps, leases } from "../../lib/model/api/core.ts";
import { clusterQueues } from "../../lib/model/api/kueue.ts";
import { toTimestamp } from "../../lib/model/api/meta.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { CALLERS, deployments } from "../../lib/tools/migrate/installation.ts";
import { loopbackCertificate } from "../../lib/tools/sandbox/certificate.ts";
import { LOOPBACK, sendJson, serve } from "../../lib/tools/sandbox/loopback.ts";
import { jobs } from "../support/index.ts";

export const SYSTEM = "kueue-system";
export const CONTROLLER = { namespace: SYSTEM, name: "kueue-controller-manager" };
const OF_THE_CHART = { "app.kubernetes.io/name": "kueue", "app.kubernetes.io/managed-by": "Helm" };

export const trueSince = (type, reason = type) => ({
  type,
  status: "True",
  reason,
  message: "",
  lastTransitionTime: toTimestamp(Date.now()),
});

function crdOf(resource, { storage = resource.version, clientConfig } = {}) {
  const { group, kind, plural, namespaced } = resource;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const version = (name) => ({ name, served: true, storage: name === storage, schema, subresources: { status: {} } });
  const conversion = clientConfig && {
    strategy: "Webhook",
    webhook: { conversionReviewVersions: ["v1"], clientConfig },
  };
  const scope = namespaced ? "Namespaced" : "Cluster";
  return {
    metadata: { name: crdName(resource), labels: OF_THE_CHART },
    spec: { group, scope, names: { kind, plural }, versions: ["v1beta1", "v1beta2"].map(version), conversion },
  };
}

async function applyCrd(client, resource, options) {
  await client.with({ fieldManager: "helm" }).apply(crds, crdOf(resource, options));
  await awaitEstablished(client, crdName(resource));
}

function repeat(cleanup, step) {
  const loop = (async () => {
    for (; !cleanup.disposed; await sleep(200)) await step().catch(() => undefined);
  })();
  cleanup.defer(() => loop);
}

/** Of all that differs between the versions, it knows the name of a ClusterQueue's cohort. */
function converted({ spec, ...object }, apiVersion) {
  const { cohort, cohortName = cohort, ...rest } = spec ?? {};
  return { ...object, apiVersion, spec: { ...rest, [apiVersion.endsWith("1") ? "cohort" : "cohortName"]: cohortName } };
}

async function serveWebhooks(cleanup, isUp) {
  const certificate = await loopbackCertificate("kueue");
  const server = createServer(certificate, async (incoming, reply) => {
    const { request, ...review } = await json(incoming);
    if (!isUp()) return sendJson(reply, 503, "Kueue is not running.");
    const convertedObjects = request.objects?.map((each) => converted(each, request.desiredAPIVersion));
    const answer = convertedObjects ? { convertedObjects, result: { status: "Success" } } : { allowed: true };
    sendJson(reply, 200, { ...review, response: { uid: request.uid, ...answer } });
  });
  const port = await serve(cleanup, server);
  return (path) => ({ url: `https://${LOOPBACK}:${port}${path}`, caBundle: btoa(certificate.cert) });
}

async function registerCallers(client, at) {
  const webhooks = (verb) =>
    [workloads, jobs].map(({ group, version, plural, kind }) => ({
      name: `${plural}.kb.io`,
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: at(`/${verb}-${group.replaceAll(".", "-")}-${version}-${kind.toLowerCase()}`),
      rules: [{ apiGroups: [group], apiVersions: [version], operations: ["CREATE", "UPDATE"], resources: [plural] }],
    }));
  for (const [kind, verb] of [
    ["MutatingWebhookConfiguration", "mutate"],
    ["ValidatingWebhookConfiguration", "validate"],
  ])
    await client.create(CALLERS[kind], { metadata: { name: `release-${verb}` }, webhooks: webhooks(verb) });
  const [group, version] = [`visibility.${KUEUE.group}`, "v1beta2"];
  const service = { namespace: SYSTEM, name: "kueue-visibility-server" };
  const spec = { group, version, service, groupPriorityMinimum: 100, versionPriority: 100 };
  await client.create(CALLERS.APIService, { metadata: { name: `${version}.${group}` }, spec });
}

/** It answers, and holds its Lease, while its Deployment has replicas. `olderQueue` is stored as v1beta1. */
export async function installOnManager(cleanup, { client }, { configuration, olderQueue }) {
  let isUp = true;
  const at = await serveWebhooks(cleanup, () => isUp);
  const clientConfig = at("/convert");
  await Promise.all(
    crdsOf(["kueue"]).map(({ resource }) =>
      applyCrd(client, resource, {
        ...(resource === workloads && { clientConfig }),
        ...(resource === clusterQueues && { clientConfig, storage: "v1beta1" }),
      }),
    ),
  );
  await client.create(clusterQueues, olderQueue);
  await applyCrd(client, clusterQueues, { clientConfig });
  await registerCallers(client, at);
  const data = { [KUEUE.configKey]: configuration };
  await client.create(configMaps, { metadata: { namespace: SYSTEM, name: KUEUE.configMap }, data });

  const labels = { ...OF_THE_CHART, "control-plane": "controller-manager" };
  const template = { metadata: { labels }, spec: { containers: [{ name: "manager", image: "example.com/kueue" }] } };
  const spec = { replicas: 2, selector: { matchLabels: labels }, template };
  await client.create(deployments, { metadata: { ...CONTROLLER, labels }, spec });
  let isHolding;
  repeat(cleanup, async () => {
    isUp = (await client.get(deployments, CONTROLLER)).spec.replicas > 0;
    if (isUp === isHolding) return;
    const renewTime = new Date().toISOString().replace("Z", "000Z");
    const lease = { holderIdentity: isUp ? "kueue" : "", leaseDurationSeconds: 3600, renewTime };
    await client.apply(leases, { metadata: { namespace: SYSTEM, name: KUEUE_LEADER_LEASE }, spec: lease });
    isHolding = lease.holderIdentity !== "";
  });
}

/** It admits every Workload but those that `isHeldBack`, and starts the Jobs that name one. */
export async function installOnWorker(cleanup, { client }, isHeldBack) {
  await applyCrd(client, workloads);
  repeat(cleanup, async () => {
    const offers = (await client.list(workloads)).items.filter((each) => !isHeldBack(each));
    const status = {
      admission: { clusterQueue: "local", podSetAssignments: [] },
      conditions: [trueSince("QuotaReserved"), trueSince("Admitted")],
    };
    for (const { metadata } of offers.filter((each) => !each.status?.admission))
      await client.patchStatus(workloads, metadata, status);
    for (const { metadata, spec } of (await client.list(jobs)).items)
      if (spec.suspend && offers.some((each) => each.metadata.name === metadata.labels[KUEUE.prebuiltWorkload]))
        await client.patch(jobs, metadata, { spec: { suspend: false } });
  });
}
