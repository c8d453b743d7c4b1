import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { applyManifests, resourceOf } from "../../lib/controllers/deploy-crds/manifest.ts";
import { workerRbac } from "../../lib/controllers/deploy-crds/rbac.ts";
import { limitRanges, nodes, runtimeClasses } from "../../lib/model/api/core.ts";
import { resourceFlavors } from "../../lib/model/api/kueue.ts";
import { checkWorkers } from "../../lib/tools/cli/actions/doctor-workers.ts";
import { scene, startFleet } from "../support/index.ts";
import { addNode } from "./nodes.ts";
import { chargeOf, podWebhookOn, waitsBecause } from "./tools.ts";

const GPU = "nvidia.com/gpu";
const SHARE = "example.com/gpu-share";

let fleet;
let servers;
beforeAll(async () => {
  servers = mkdtempSync(join(tmpdir(), "berth-servers-"));
  const flags = {
    "kube-apiserver": "--enable-admission-plugins=ExtendedResourceToleration",
    "kube-controller-manager": "",
  };
  for (const [program, flag] of Object.entries(flags))
    writeFileSync(join(servers, program), `#!/bin/sh\nexec ${program} "$@" ${flag}\n`, { mode: 0o755 });
  fleet = await startFleet({ workers: 1, schedules: false, servers: { "worker-1": servers } });
});
afterAll(async () => {
  await fleet?.stop();
  rmSync(servers, { recursive: true });
});

const look = () => fleet.handle("reconcile-cluster", { type: "ClusterChanged", name: "worker-1" });

test("what only the worker gives a pod opens tainted flavors and nodes to it", async () => {
  const s = await scene(fleet);
  const [worker] = s.workers;
  const taints = [{ key: GPU, effect: "NoSchedule" }];
  const toleration = { key: GPU, operator: "Exists" };
  await addNode(s, worker, "gpu-1", { [GPU]: "8" });
  await worker.client.patch(nodes, { name: "gpu-1" }, { spec: { taints } });
  await look();
  await s.manager.client.patch(resourceFlavors, { name: s.namespace }, { spec: { nodeTaints: taints } });
  await s.queue({ quota: { cpu: "9", [GPU]: "8", [SHARE]: "8" } });
  const scheduling = { tolerations: [toleration] };
  await s.create(runtimeClasses, { metadata: { name: "nvidia" }, handler: "nvidia", scheduling }, worker);
  const patch = [{ op: "add", path: "/spec/tolerations/-", value: toleration }];
  await podWebhookOn(s, worker, ({ metadata }) => metadata.annotations?.gpu && { allowed: true, patch });

  const sharing = (podSpec) => ({ requests: { [SHARE]: "1" }, podSpec: { ...scheduling, ...podSpec } });
  for (const [name, request] of Object.entries({
    "by-runtime-class": { podSpec: { runtimeClassName: "nvidia" } },
    "by-webhook": { podAnnotations: { gpu: "yes" } },
    "by-plugin": { requests: { [GPU]: "1" } },
    "own-scheduler": sharing({ schedulerName: "gpu-sharing" }),
  })) {
    await s.submit(name, request);
    expect(await s.running(name)).toBe(worker);
  }
  await s.submit("intolerant");
  await waitsBecause(s, "intolerant", /taint nvidia.com\/gpu/);
  await s.submit("default-scheduler", sharing({}));
  await waitsBecause(s, "default-scheduler", /worker-1.*gpu-share/);
});

test("a worker with the first release's rights runs jobs, and `doctor` names what to add", async () => {
  const s = await scene(fleet);
  const [worker] = s.workers;
  const role = workerRbac("kueue-system").find(({ kind }) => kind === "ClusterRole");
  const rules = role.rules.filter(({ resources, verbs }) => !(resources.includes("pods") && verbs.includes("create")));
  const rights = async () => {
    await look();
    return (await checkWorkers({ manager: s.manager.client })).filter(({ name }) => name === "Rights on worker-1");
  };
  await worker.client.patch(resourceOf(role), role.metadata, { rules });
  expect(await s.eventually("the lack is found", async () => (await rights())[0])).toMatchObject({
    status: "Warning",
    message: expect.stringMatching(/"create" on pods.*"patch" on pods.*"delete" on pods/),
    fix: expect.stringContaining("berth join CONTEXT --name worker-1"),
  });

  await s.queue();
  const limits = [{ type: "Container", defaultRequest: { cpu: "100m" } }];
  await s.create(limitRanges, { metadata: { name: "defaults" }, spec: { limits } });
  const containers = [{ name: "main", image: "example.com/task", resources: { limits: { cpu: "400m" } } }];
  await s.submit("guessed", { podSpec: { containers, tolerations: [{ operator: "Exists" }] } });
  await s.running("guessed");
  expect(await chargeOf(s, "guessed")).toEqual({ cpu: "400m" });

  await applyManifests(worker.client, [role]);
  await s.eventually("the warning goes", async () => !(await rights()).length);
});
