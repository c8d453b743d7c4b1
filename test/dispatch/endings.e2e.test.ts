import { expect, test, vi } from "vitest";
import { podsAreGone } from "../../lib/clients/manager/jobs.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { pods } from "../../lib/model/api/core.ts";
import { MARK } from "../../lib/model/api/names.ts";
import { jobs, scene } from "../support/index.ts";

test("a copy that is deleted after it gave quota back waits for all its quota again", async () => {
  const s = await scene();
  await s.queue({ quota: { cpu: "2" } });
  await s.submit("wide", { pods: 2 });
  const worker = await s.running("wide");
  await s.submit("filler");
  await s.endPods("wide", "Succeeded", 1);
  await s.running("filler");
  await worker.client.delete(jobs, { namespace: s.namespace, name: "wide" });
  const requeued = await s.reaches("wide", "QuotaReserved", "False");
  expect(conditionOf(requeued, "berth.dev/LeftCluster").reason).toBe("EvictedByWorker");
  expect(await s.copies("wide")).toEqual([]);
});

test("pods on the manager that were told to end long ago are left to the sweep", async () => {
  const s = await scene();
  const workload = { metadata: { namespace: s.namespace, name: "stuck", uid: "stuck" } };
  const spec = { containers: [{ name: "main", image: "example.com/task" }] };
  await s.create(pods, { metadata: { name: "stuck", labels: { [MARK.workloadUid]: "stuck" } }, spec });
  const services = { manager: s.manager.client, publish: vi.fn(), now: Date.now };
  expect(await podsAreGone(services, services.manager, workload, Date.now() - 120_000)).toBe(false);
  expect(services.publish).not.toHaveBeenCalled();
  expect(await podsAreGone(services, services.manager, workload, Date.now())).toBe(false);
  expect(services.publish).toHaveBeenCalledWith([expect.objectContaining({ type: "JobChanged", workload: "stuck" })]);
});
