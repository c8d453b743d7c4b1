import { beforeAll, expect, test } from "vitest";
import { KubeClient } from "../../lib/clients/kube/client.ts";
import { awaitEstablished } from "../../lib/controllers/deploy-crds/install.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { admissionChecks, provisioningRequestConfigs, resourceFlavors } from "../../lib/model/api/kueue.ts";
import { apiGroup, toTimestamp } from "../../lib/model/api/meta.ts";
import { KUEUE, OPTION } from "../../lib/model/api/names.ts";
import { CONSUMES_REQUEST, podTemplates, provisioningRequests } from "../../lib/model/api/provisioning.ts";
import { explainJob } from "../../lib/scheduling/explain/why.ts";
import { checkWorkers } from "../../lib/tools/cli/actions/doctor-workers.ts";
import { patchWorkload, waitsBecause } from "../dispatch/tools.ts";
import { jobs, type Scene, scene, sharedFleet } from "../support/index.ts";

// No autoscaler runs here: the tests write the status that Cluster Autoscaler would.

const crds = apiGroup("apiextensions.k8s.io", "v1")(
  "CustomResourceDefinition",
  "customresourcedefinitions",
  "Cluster",
  jobs.schema,
);
const wholeTemplates = { ...podTemplates, schema: jobs.schema };

async function serveRequests({ client }) {
  const { group, version, kind, plural } = provisioningRequests;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: version, served: true, storage: true, schema, subresources: { status: {} } }];
  const name = `${plural}.${group}`;
  await client.apply(crds, {
    metadata: { name },
    spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
  });
  await awaitEstablished(client, name);
}

// The first worker gets the CRD in the middle of the test that it takes to lack it.
beforeAll(async () => {
  const { manager, workers } = await sharedFleet();
  await Promise.all([manager, workers[1]].map(serveRequests));
});

/** A queue with the check. It is not active before `configure`. */
async function provisioningScene(dispatch: boolean) {
  const s: Scene = await scene();
  const { namespace } = s;
  const parameters = { apiGroup: KUEUE.group, kind: provisioningRequestConfigs.kind, name: namespace };
  await s.create(admissionChecks, {
    metadata: { name: namespace },
    spec: { controllerName: KUEUE.provisioning, parameters },
  });
  await s.manager.client.patch(resourceFlavors, { name: namespace }, { spec: { nodeLabels: { pool: "a" } } });
  const names = dispatch ? [`${namespace}-main`, namespace] : [namespace];
  const spec = { admissionChecksStrategy: { admissionChecks: names.map((name) => ({ name })) } };
  await s.queue({ dispatch, spec, active: false, quota: { cpu: "4", memory: "1Gi" } });

  const requestsOn = async ({ client }) => (await client.list(provisioningRequests, { namespace })).items;
  const holdsNothing = async (cluster) =>
    !(await requestsOn(cluster)).length && !(await cluster.client.listMetadata(podTemplates, { namespace })).length;
  return {
    ...s,
    requestsOn,
    configure: (more) =>
      s.create(provisioningRequestConfigs, {
        metadata: { name: namespace },
        spec: { provisioningClassName: "atomic", ...more },
      }),
    /** Waits for the one request on these clusters that has no answer yet. */
    asked: (...clusters) =>
      s.eventually("a request is made", async () => {
        for (const cluster of clusters) {
          const request = (await requestsOn(cluster)).find(({ status }) => !status);
          if (request) return { cluster, request, name: request.metadata.name };
        }
      }),
    /** As an autoscaler, whose writes call the change hook. */
    answer({ cluster, name }, verdicts: Record<string, boolean>, provisioningClassDetails?) {
      const conditions = Object.entries(verdicts).map(([type, holds]) => ({
        type,
        status: holds ? "True" : "False",
        message: `word on ${type}`,
        lastTransitionTime: toTimestamp(Date.now()),
      }));
      const client = cluster.client.with({ fieldManager: "autoscaler" });
      return client.patchStatus(provisioningRequests, { namespace, name }, { conditions, provisioningClassDetails });
    },
    says: (job, words) =>
      s.eventually(`why says ${words}`, async () =>
        explainJob(undefined, [], await s.workload(job), Date.now()).job.reason.includes(words),
      ),
    cleared: (cluster) => s.eventually(`no request is left on ${cluster.name}`, () => holdsNothing(cluster)),
  };
}

test("on the manager a job waits for its request, is retried, and is deactivated when its nodes are revoked", async () => {
  const s = await provisioningScene(false);
  const { manager, namespace } = s;
  await s.submit("train", { pods: 2, annotations: { [`${KUEUE.provisioningParameter}ttl`]: "9" } });
  await waitsBecause(s, "train", new RegExp(`ProvisioningRequestConfig ${namespace} does not exist`));
  await s.configure({ managedResources: ["cpu"], parameters: { ttl: "1" }, retryStrategy: { backoffBaseSeconds: 0 } });

  const first = await s.asked(manager);
  const [{ podTemplateRef, count }] = first.request.spec.podSets;
  const { template } = await manager.client.get(wholeTemplates, { namespace, ...podTemplateRef });
  expect([first.request.spec.parameters, count, template.spec.nodeSelector]).toEqual([{ ttl: "9" }, 2, { pool: "a" }]);
  await s.answer(first, { Accepted: true, Provisioned: false });
  await s.says("train", `${first.name} on the manager waits for nodes: word on Provisioned.`);
  await s.submit("small", { requests: { memory: "1Mi" } });
  await s.running("small");
  expect((await s.job("train")).spec.suspend).toBe(true);

  await s.answer(first, { Failed: true });
  const second = await s.asked(manager);
  expect(await s.requestsOn(manager)).toHaveLength(1);
  expect((await s.workload("train")).status.admissionChecks).toMatchObject([{ state: "Pending", retryCount: 1 }]);
  await s.answer(second, { Provisioned: true });
  await s.running("train");
  expect((await s.livePods("train", manager))[0].metadata.annotations[CONSUMES_REQUEST]).toBe(second.name);

  await s.answer(second, { Provisioned: true, BookingExpired: true, CapacityRevoked: true });
  const stopped = await s.reaches("train", "QuotaReserved", "False");
  expect([stopped.spec.active, conditionOf(stopped, "Evicted").message]).toEqual([
    false,
    expect.stringContaining("lost its nodes"),
  ]);
  await s.cleared(manager);

  // As if an invocation had made it only after the release.
  const { name, labels, annotations, ownerReferences } = second.request.metadata;
  await s.create(provisioningRequests, {
    metadata: { name, labels, annotations, ownerReferences },
    spec: second.request.spec,
  });
  await s.invoke("collect-garbage");
  expect(await s.requestsOn(manager)).toEqual([]);
});

test("a worker without the CRD is passed over, and a failed request tries the next worker before the retry rules", async () => {
  const s = await provisioningScene(true);
  const [bare, served] = s.workers;
  await s.configure({
    retryStrategy: { backoffLimitCount: 0 },
    podSetUpdates: { nodeSelector: [{ key: "batch", valueFromProvisioningClassDetail: "Batch" }] },
  });
  await s.submit("homeless", { annotations: { [OPTION.clusters]: bare.name } });
  await waitsBecause(s, "homeless", /No ProvisioningRequest can be made on worker-1: it does not serve/);
  await s.manager.client.delete(jobs, { namespace: s.namespace, name: "homeless" });
  const findings = async () => {
    await s.handle("reconcile-cluster", { type: "ClusterChanged", name: bare.name });
    return (await checkWorkers({ manager: s.manager.client })).filter(({ name }) => name.startsWith("Provisioning"));
  };
  expect(await findings()).toMatchObject([{ name: "Provisioning on worker-1", fix: expect.stringContaining("CRD") }]);
  await serveRequests(bare);
  await s.eventually("doctor is content", async () => !(await findings()).length);

  await s.submit("train");
  const first = await s.asked(bare, served);
  await s.says("train", `${first.name} on ${first.cluster.name} has no answer`);
  await s.answer(first, { Failed: true });
  const second = await s.asked(first.cluster === bare ? served : bare);
  await s.says("train", second.name);
  expect((await s.workload("train")).status.clusterName).toBeUndefined();
  expect((await s.job("train", second.cluster)).spec.suspend).toBe(true);
  await s.answer(second, { Provisioned: true }, { Batch: "b7" });
  expect(await s.running("train")).toBe(second.cluster);
  const [{ metadata, spec }] = await s.livePods("train", second.cluster);
  expect([metadata.annotations[CONSUMES_REQUEST], spec.nodeSelector]).toEqual([
    second.name,
    { pool: "a", batch: "b7" },
  ]);
  await s.answer(second, { Provisioned: true, BookingExpired: true });
  await s.endPods("train");
  expect((await s.reaches("train", "Finished")).status.schedulingStats).toBeUndefined();
  for (const worker of s.workers) await s.cleared(worker);

  await s.submit("unlucky");
  for (const _ of s.workers) await s.answer(await s.asked(bare, served), { Failed: true });
  const stopped = await s.reaches("unlucky", "QuotaReserved", "False");
  expect([stopped.spec.active, conditionOf(stopped, "Evicted").message]).toEqual([
    false,
    expect.stringContaining("word on Failed"),
  ]);
  await patchWorkload(s, "unlucky", { spec: { active: true } });
  await s.asked(bare, served);
  await s.manager.client.delete(jobs, { namespace: s.namespace, name: "unlucky" });
  for (const worker of s.workers) await s.cleared(worker);
});

test("a slow request is withdrawn after the start timeout if another worker is nominated", async () => {
  const s = await provisioningScene(true);
  await Promise.all([s.configure({}), serveRequests(s.workers[0])]);
  await s.submit("train");
  const first = await s.asked(...s.workers);
  const timeout = { metadata: { annotations: { [OPTION.startTimeout]: "1s" } } };
  await s.manager.client.with({ fieldManager: "user" }).patch(jobs, { namespace: s.namespace, name: "train" }, timeout);
  const other = s.workers.find((each) => each !== first.cluster);
  const { metadata } = await s.workload("train");
  const look = () => s.handle("dispatch", { type: "DispatchDue", namespace: s.namespace, workload: metadata.name });
  await s.eventually("it has moved", () => look().then(async () => (await s.requestsOn(other)).length));
  await s.cleared(first.cluster);
  expect(conditionOf(await s.workload("train"), "berth.dev/Refused").message).toContain("did not come within 1s");

  // As an invocation would leave it that had read the Workload before the move, and was killed.
  const { name, labels, annotations } = first.request.metadata;
  const late = {
    metadata: { namespace: s.namespace, name: `${name}-late`, labels, annotations },
    spec: first.request.spec,
  };
  await first.cluster.client.create(provisioningRequests, late);
  await look();
  await s.cleared(first.cluster);

  // The worker's policy keeps Berth to its own requests and templates.
  const identity = { "impersonate-user": "berth", "impersonate-group": "berth:runtime" };
  const asBerth = new KubeClient(other.name, (sent) =>
    other.client.connection.transport({ ...sent, headers: { ...sent.headers, ...identity } }),
  );
  const [{ spec }] = await s.requestsOn(other);
  const { template } = await other.client.get(wholeTemplates, {
    namespace: s.namespace,
    ...spec.podSets[0].podTemplateRef,
  });
  for (const [type, body] of [
    [provisioningRequests, { spec }],
    [podTemplates, { template }],
  ]) {
    const theirs = await s.create(type, { metadata: { name: "theirs" }, ...body }, other);
    await expect(asBerth.delete(type, theirs.metadata)).rejects.toThrow(/403 .*only objects with the label/);
  }
});
