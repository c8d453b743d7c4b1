import { expect, test } from "vitest";
import { KubeClient } from "../../lib/clients/kube/client.ts";
import { dryRunPods } from "../../lib/clients/worker/dry-run.ts";
import { mutatingWebhooks } from "../../lib/model/api/admission-registration.ts";
import { limitRanges, namespaces, pods, resourceQuotas, runtimeClasses } from "../../lib/model/api/core.ts";
import { resourceFlavors } from "../../lib/model/api/kueue.ts";
import { KUEUE, MARK } from "../../lib/model/api/names.ts";
import { batchJob } from "../../lib/model/jobs/kinds/batch-job.ts";
import { mpiJob } from "../../lib/model/jobs/kinds/kubeflow.ts";
import { deny } from "../../lib/model/webhooks/review.ts";
import { berth } from "../deploy/kubectl.ts";
import { aJob, scene } from "../support/index.ts";
import { chargeOf, pinned, podWebhookOn, waitsBecause, webhookOn } from "./tools.ts";

const withResources = (resources, rest?) => ({
  podSpec: { containers: [{ name: "main", image: "example.com/task", resources }], ...rest },
});
const defaulting = (defaultRequest, rest?) => ({
  metadata: { name: "defaults" },
  spec: { limits: [{ type: "Container", defaultRequest, ...rest }] },
});
const sidecar = (cpu) => ({
  allowed: true,
  patch: [
    {
      op: "add",
      path: "/spec/containers/-",
      value: { name: "proxy", image: "proxy", resources: { requests: { cpu } } },
    },
  ],
});

/** Admission reads these through a cache. */
const inForce = (s, { client }, isSo) =>
  s.eventually("the worker's admission has it", async () => {
    const { spec } = aJob(s.namespace, "", withResources({})).spec.template;
    const trial = client
      .with({ dryRun: true })
      .create(pods, { metadata: { namespace: s.namespace, name: "trial" }, spec });
    return isSo(await trial.catch((error) => error));
  });

test("quota is charged what the workers make of a pod, and `why` shows it", async () => {
  const s = await scene();
  await s.queue({ quota: { cpu: "9" } });
  // The manager's would refuse the first job, and charge the second too much.
  await s.create(limitRanges, defaulting({ cpu: "5" }, { min: { cpu: "5" } }));
  for (const [at, worker] of s.workers.entries()) {
    await s.create(limitRanges, defaulting({ cpu: ["100m", "500m"][at], memory: "1Gi" }), worker);
    const overhead = { podFixed: { cpu: "250m" } };
    await s.create(runtimeClasses, { metadata: { name: s.namespace }, handler: "any", overhead }, worker);
    await inForce(s, worker, ({ spec }) => spec.containers[0].resources.requests);
  }
  for (const [name, request, cpu] of [
    ["limit-only", withResources({ limits: { cpu: "400m" } }), "400m"],
    ["no-requests", withResources({}), "500m"],
    ["on-the-smaller", { ...withResources({}), ...pinned("worker-1") }, "100m"],
    ["overhead", withResources({ requests: { cpu: "100m" } }, { runtimeClassName: s.namespace }), "350m"],
  ]) {
    await s.submit(name, request);
    await s.running(name);
    expect(await chargeOf(s, name), name).toEqual({ cpu });
  }
  const { out } = await berth(["why", "no-requests", "-n", s.namespace, "--kubeconfig", s.manager.kubeconfig]);
  expect(out).toMatch(/main +worker-1 +.*100m.* +.*500m/);
});

test("a worker that would refuse the pods is passed over at once, and asked again later", async () => {
  const s = await scene();
  await s.queue();
  const enforce = (level) =>
    s.workers[0].client.patch(
      namespaces,
      { name: s.namespace },
      { metadata: { labels: { "pod-security.kubernetes.io/enforce": level } } },
    );
  await enforce("restricted");
  await inForce(s, s.workers[0], (result) => result instanceof Error);
  await s.submit("free");
  expect((await s.running("free")).name).toBe("worker-2");
  await s.submit("tied", pinned("worker-1"));
  await waitsBecause(s, "tied", /worker-1: refused the job \(violates PodSecurity "restricted/);
  expect((await s.workload("tied")).status.schedulingStats).toBeUndefined();

  await enforce("privileged");
  await s.eventually("it starts", async () => {
    await s.handle("reconcile-job", {
      type: "JobChanged",
      namespace: s.namespace,
      job: { kind: "Job.batch", name: "tied" },
    });
    return (await s.workload("tied")).status.admission;
  });
  await s.running("tied");
  expect((await s.workload("tied")).metadata.annotations).not.toHaveProperty([MARK.pods]);
});

test("a pod that grows with its flavor's selectors or its copy is queued again at that size", async () => {
  const s = await scene();
  const [first, second] = s.workers;
  await s.manager.client.patch(resourceFlavors, { name: s.namespace }, { spec: { nodeLabels: { pool: "mesh" } } });
  await s.queue({ quota: { cpu: "4" } });
  await podWebhookOn(s, first, ({ spec }) =>
    spec.nodeSelector?.pool === "mesh" ? sidecar("500m") : spec.containers[0].env && deny("name a pool"),
  );
  const resources = { requests: { cpu: "2" } };
  await webhookOn(s, second, {
    allowed: true,
    patch: [{ op: "add", path: "/spec/template/spec/containers/0/resources", value: resources }],
  });
  for (const [worker, cpu] of [
    [first, "1500m"],
    [second, "2"],
  ]) {
    await s.submit(worker.name, pinned(worker.name));
    await s.running(worker.name);
    expect(await chargeOf(s, worker.name)).toEqual({ cpu });
    expect((await s.workload(worker.name)).status.schedulingStats.evictions).toMatchObject([
      { reason: "Undercharged", count: 1 },
    ]);
  }
  await s.submit("too-large", { requests: { cpu: "500m" }, ...pinned(first.name) });
  await waitsBecause(s, "too-large", /asks for 1 cpu/);
  expect(await s.copies("too-large")).toEqual([]);

  // The worker refuses this one only until it has its flavor's selector.
  await s.endPods(first.name);
  await s.submit("selective", { requests: { cpu: "100m" }, env: [{ name: "A", value: "1" }], ...pinned(first.name) });
  await s.running("selective");
  expect(await chargeOf(s, "selective")).toEqual({ cpu: "600m" });
});

test("a dry run is shared by like jobs, and is a refusal only if it is about the pod", async () => {
  const s = await scene();
  const [worker] = s.workers;
  const job = (name, request?) => ({ kind: batchJob, object: aJob(s.namespace, name, request) });
  const coldClient = () => new KubeClient(worker.name, worker.client.connection.transport);
  const ask = async (asked) => (await dryRunPods(coldClient(), asked))[0];
  let calls = 0;
  await podWebhookOn(s, worker, ({ metadata, spec }) => {
    calls++;
    if (metadata.annotations?.owned && !metadata.ownerReferences) return deny("no bare pods");
    return spec.containers[0].image === "banned" && deny("no such images");
  });
  const client = coldClient();
  await Promise.all(["a", "b", "c"].map((name) => dryRunPods(client, job(name))));
  await dryRunPods(client, job("d"));
  expect(calls).toBe(1);

  const refused = (why) => ({ kind: "refused", why: expect.stringMatching(why) });
  const launching = (container) => ({
    kind: mpiJob,
    object: {
      metadata: { namespace: s.namespace },
      spec: {
        mpiReplicaSpecs: {
          Launcher: { template: { spec: { containers: [{ name: "main", image: "task", ...container }] } } },
        },
      },
    },
  });
  for (const [asked, answer] of [
    [job("owned", { podAnnotations: { owned: "yes" } }), { kind: "made" }],
    [job("class", { podSpec: { runtimeClassName: "absent" } }), refused(/RuntimeClass "absent" not found/)],
    [{ kind: batchJob, object: aJob("absent", "early") }, { kind: "unknown" }],
    [launching({ image: "banned" }), refused(/no such images/)],
    [launching({ volumeMounts: [{ name: "ssh-auth", mountPath: "/ssh" }] }), { kind: "made" }],
    [launching({ image: undefined }), { kind: "unknown" }],
  ])
    expect(await ask(asked), JSON.stringify(asked.object)).toMatchObject(answer);

  const key = { namespace: s.namespace, name: "full" };
  await s.create(resourceQuotas, { metadata: key, spec: { hard: { pods: "0" } } }, worker);
  await inForce(s, worker, ({ message }) => /exceeded quota/.test(message));
  expect(await ask(job("full"))).toEqual({ kind: "unknown" });
  await worker.client.delete(resourceQuotas, key);

  await s.create(limitRanges, defaulting({ cpu: "1m" }, { max: { cpu: "500m" } }), worker);
  await inForce(s, worker, ({ spec }) => spec?.containers[0].resources.requests);
  expect(await ask(job("large"))).toEqual(refused(/^maximum cpu usage per Container is 500m/));

  const { webhooks } = await worker.client.get(mutatingWebhooks, { name: s.namespace });
  const broken = { ...webhooks[0], clientConfig: { ...webhooks[0].clientConfig, caBundle: undefined } };
  await worker.client.patch(mutatingWebhooks, { name: s.namespace }, { webhooks: [broken] });
  await inForce(s, worker, ({ message }) => /failed calling webhook/.test(message));
  expect(await ask(job("unheard", { requests: { cpu: "1m" } }))).toEqual({ kind: "unknown" });
});

test("a Job that was admitted in part gives back the quota of the pods that it no longer needs", async () => {
  const s = await scene();
  await s.queue({ quota: { cpu: "3" } });
  await s.submit("partial", { pods: 4, annotations: { [KUEUE.minParallelism]: "2" } });
  await s.endPods("partial", "Succeeded", 3);
  await s.submit("next", { pods: 2 });
  await s.running("next");
  await s.submit("last");
  await waitsBecause(s, "last", /cpu/);
});
