// These need a fleet of their own, which `test/chaos/chaos.e2e.test.ts` gives them.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { webhookUrl } from "../../lib/clients/manager/path-keys.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { secrets } from "../../lib/model/api/core.ts";
import { multiKueueClusters } from "../../lib/model/api/kueue.ts";
import { MANAGER } from "../../lib/model/api/names.ts";
import { ROUTES, takesKey } from "../../lib/model/webhooks/registration.ts";
import { registerWorker } from "../../lib/tools/sandbox/install.ts";
import { aJob, jobs, scene } from "../support/index.ts";
import { aReview, post, rootsOf, urlOf } from "./endpoint.ts";
import { PLANTED, PLANTED_ENVIRONMENT } from "./planted.ts";

const WITH_STATUS = [
  "/apis/batch/v1/jobs",
  "/apis/berth.dev/v1alpha1/workerclusters",
  ...["workloads", "clusterqueues", "admissionchecks", "multikueueclusters"].map(
    (plural) => `/apis/kueue.x-k8s.io/v1beta2/${plural}`,
  ),
];

/** Says where a token, a kubeconfig, a path key or a pod's environment shows. */
export async function leakedSecrets(fleet) {
  const { directory, manager, workers } = fleet;
  const clusters = [MANAGER, ...workers.map(({ name }) => name)];
  const roots = Object.values(await rootsOf(fleet));
  const keys = Object.keys(ROUTES)
    .filter(takesKey)
    .flatMap((route) =>
      roots.flatMap((root) => clusters.map((name) => webhookUrl("", root, route, name).split("/").at(-1))),
    );
  const tokens = [manager, ...workers].flatMap(({ name }) =>
    Object.values(JSON.parse(readFileSync(join(directory, name, "identity.json"), "utf8")).tokens),
  );
  const kubeconfigs = workers.map((worker) => btoa(worker.kubeconfigFor("runtime")).slice(0, 40));
  const sought = [PLANTED, "certificate-authority-data", ...roots, ...keys, ...tokens, ...kubeconfigs];

  const logs = readdirSync(join(directory, "logs")).filter((file) => !/^(manager|worker-\d+)-/.test(file));
  const places = logs.map((file) => [file, readFileSync(join(directory, "logs", file), "utf8")]);
  const { items: events } = await manager.client.json("GET", "/api/v1/events");
  places.push(["events", JSON.stringify(events.filter(({ source }) => source?.component === "berth"))]);
  places.push(["bus events", JSON.stringify(fleet.published)]);
  for (const path of WITH_STATUS) {
    const { items } = await manager.client.json("GET", path);
    places.push([path, JSON.stringify(items.map(({ status, metadata }) => [status, metadata.annotations]))]);
  }
  // The search proves nothing unless there was something to search.
  expect(places.filter(([, text]) => text.length > 100).length).toBeGreaterThan(WITH_STATUS.length + 2);
  return places.flatMap(([place, text]) =>
    sought.filter((each) => text.includes(each)).map((each) => `${each} in ${place}`),
  );
}

export function fleetWideSecurity(fleetOf) {
  test("keys are rotated without a gap, and a second rotation ends the old ones", async () => {
    const fleet = fleetOf();
    const s = await scene(fleet);
    const old = await urlOf(fleet, "mutateJob");
    const dryRun = fleet.manager.client.with({ dryRun: true });
    let isRotating = true;
    const traffic = (async () => {
      for (let after = 0; after < 10; after += isRotating ? 0 : 1) {
        // Wrong keys keep the functions from reading the Secret again at will.
        expect((await post(fleet, `${old}x`, aReview())).status).toBe(403);
        expect((await dryRun.create(jobs, aJob(s.namespace, "any"))).spec.suspend).toBe(true);
        await sleep(20);
      }
    })();
    const rotate = () => fleet.invoke("deploy-crds", { action: "rotate-keys" });
    await Promise.all([rotate().finally(() => (isRotating = false)), traffic]);
    expect(await urlOf(fleet, "mutateJob")).not.toBe(old);
    expect((await post(fleet, old, aReview())).status).toBe(200);

    const rehook = () =>
      Promise.all(fleet.workers.map(({ name }) => fleet.handle("reconcile-cluster", { type: "ClusterChanged", name })));
    await rehook();
    await rotate();
    await rehook();
    await fleet.tap.kill("mutate-job"); // It would remember the keys for a minute.
    expect((await post(fleet, old, aReview())).status).toBe(403);
    await s.eventually("the API server has the newest key", () => dryRun.create(jobs, aJob(s.namespace, "any")));
  });

  test("with Berth down, only new jobs for its queues are refused", async () => {
    const fleet = fleetOf();
    const s = await scene(fleet);
    const { client } = fleet.manager;
    await s.queue({ dispatch: false });
    await s.submit("running");
    await s.running("running");
    const parent = await s.submit("parent", { queue: null, spec: { suspend: true } });

    fleet.interceptors.invoke = async () => ({ kind: "failed", message: "Berth is down." });
    onTestFinished(() => void delete fleet.interceptors.invoke);
    await expect(s.submit("queued")).rejects.toThrow(/failed calling webhook/);
    await s.submit("unqueued", { queue: null });
    await s.endPods("unqueued");
    await s.jobReaches("unqueued", "Complete");
    for (const namespace of ["kube-system", "kueue-system"]) {
      const made = await client.with({ dryRun: true }).create(jobs, aJob(namespace, "system"));
      expect(made.spec.suspend).toBe(false);
    }

    await s.endPods("running");
    await s.jobReaches("running", "Complete");
    const workload = await s.workload("running");
    const path = `/apis/kueue.x-k8s.io/v1beta2/namespaces/${s.namespace}/workloads/${workload.metadata.name}`;
    const patch = (at, body) => client.json("PATCH", at, { body, contentType: "application/merge-patch+json" });
    await patch(`${path}/status`, { status: { accumulatedPastExecutionTimeSeconds: 1 } });
    await patch(path, { metadata: { finalizers: null } });
    await client.delete(jobs, { namespace: s.namespace, name: "running" }, "Foreground");
    await client.delete(jobs, { namespace: s.namespace, name: parent.metadata.name }, "Foreground");
    const isCollected = async () =>
      !(await s.job("running")) && !(await s.job("parent")) && !(await s.workload("running"));
    await s.eventually("Kubernetes has collected both jobs and the Workload", isCollected, 90);
  });

  test("failures that come close to secrets are reported without them", async () => {
    const fleet = fleetOf();
    const s = await scene(fleet);
    const { manager } = fleet;
    const good = fleet.workers[0].kubeconfigFor("runtime");
    const broken = {
      "wrong-token": good.replace(/token: .*/, `token: ${PLANTED}`),
      "bad-token": good.replace(/token: .*/, `token: "${PLANTED}\\nx"`),
      "not-yaml": `token: ${PLANTED}\n\t: [`,
      "runs-a-program": good.replace(/token: .*/, `exec: { command: ${PLANTED} }`),
    };
    for (const [name, kubeconfig] of Object.entries(broken)) {
      await registerWorker(manager, "kueue-system", name, kubeconfig);
      onTestFinished(async () => {
        await manager.client.delete(multiKueueClusters, { name });
        await manager.client.delete(secrets, { namespace: "kueue-system", name });
      });
      void fleet.host.publish({ type: "ClusterChanged", name });
      const isInactive = async () =>
        conditionOf(await manager.client.get(multiKueueClusters, { name }), "Active")?.status === "False";
      await s.eventually(`${name} is reported`, isInactive);
    }
    await s.queue();
    await s.submit("with-secrets", { env: PLANTED_ENVIRONMENT });
    await s.running("with-secrets");
    await post(fleet, await urlOf(fleet, "mutateJob"), `{"${PLANTED}`);
    expect(await leakedSecrets(fleet)).toEqual([]);
  });
}
