import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { KubeClient } from "../../lib/clients/kube/client.ts";
import { parseUntrustedKubeconfig } from "../../lib/clients/kube/kubeconfig.ts";
import { transportFor } from "../../lib/clients/kube/transport.ts";
import { holds } from "../../lib/model/api/conditions.ts";
import { pods } from "../../lib/model/api/core.ts";
import { simulateKubelets } from "../../lib/tools/sandbox/clusters/kubelets.ts";
import { aJob, eventually, jobs, startControlPlane, startProxy } from "../support/index.ts";

const namespace = "default";
const cleanup = new AsyncDisposableStack();
let cluster;

beforeAll(async () => {
  cluster = cleanup.adopt(await startControlPlane({ scheduler: true }), (each) => each.stop());
  await simulateKubelets(cleanup, cluster, { index: 0, gpus: true });
});
afterAll(() => cleanup.disposeAsync());

const kubectl = async (...args) =>
  (await promisify(execFile)("kubectl", ["--kubeconfig", cluster.kubeconfig, "--cache-dir=", ...args])).stdout;

async function start(name, seconds, request = {}, exitCode = "0") {
  const podAnnotations = { "berth.dev/sandbox-seconds": seconds, "berth.dev/sandbox-exit-code": exitCode };
  await cluster.client.create(jobs, aJob(namespace, name, { queue: null, podAnnotations, ...request }));
  return eventually("its pod has started", async () => {
    const { items } = await cluster.client.list(pods, { namespace, labelSelector: `job-name=${name}` });
    return items.find(({ status }) => status.phase !== "Pending");
  });
}

const jobIs = (name, type) =>
  eventually(type, async () => holds(await cluster.client.get(jobs, { namespace, name }), type));

test("a GPU job runs on a GPU node, and its log can be followed to the end", async () => {
  const podSpec = { tolerations: [{ key: "nvidia.com/gpu", operator: "Exists" }] };
  const { metadata, spec } = await start("gpu", "2", { requests: { "nvidia.com/gpu": "1" }, podSpec });
  expect(spec.nodeName).toMatch(/-gpu-/);
  expect(await kubectl("logs", "-f", metadata.name)).toMatch(
    /^main started .*\nstep 1\n(step \d+\n)+main exited with code 0\n$/,
  );
  expect(await kubectl("logs", "--tail=1", "--timestamps", metadata.name)).toMatch(/^\S+Z main exited with code 0\n$/);
  await jobIs("gpu", "Complete");
});

test("an exit code fails the job", async () => {
  const { metadata } = await start("broken", "0", {}, "3");
  await jobIs("broken", "Failed");
  expect(await kubectl("logs", metadata.name)).toContain("exited with code 3");
});

test("a deleted pod disappears, even after the API server has restarted", async () => {
  const pod = await start("long", "9999");
  expect(holds(pod, "Ready")).toBe(true);
  await cluster.restartApiServer();
  await cluster.client.delete(jobs, { namespace, name: "long" });
  await eventually("the pod is gone", async () => !(await cluster.client.get(pods, pod.metadata)), 120);
});

test("the proxy cuts, hangs and restores", async () => {
  const proxy = cleanup.adopt(await startProxy(cluster.server), (each) => each.stop());
  const client = new KubeClient(
    "proxied",
    transportFor(parseUntrustedKubeconfig(cluster.kubeconfigFor("admin", proxy.server))),
  );
  const version = (deadlineMs = 30_000) => client.with({ deadlineMs }).json("GET", "/version");
  expect(await version()).toHaveProperty("gitVersion");
  proxy.hang();
  await expect(version(300)).rejects.toThrow("no answer within");
  proxy.cut();
  await expect(version()).rejects.toThrow(/ECONNRESET|EPIPE|disconnected/);
  proxy.restore();
  expect(await version()).toHaveProperty("gitVersion");
});
