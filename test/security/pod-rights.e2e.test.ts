import { expect, test } from "vitest";
import { applyManifests } from "../../lib/controllers/deploy-crds/manifest.ts";
import { grant, may, RBAC_GROUP } from "../../lib/controllers/deploy-crds/roles.ts";
import { pods } from "../../lib/model/api/core.ts";
import { MARK } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { asRuntime } from "../support/fleet.ts";
import { scene } from "../support/index.ts";
import { tenantScene } from "./tenant.ts";

test("Berth creates pods only as dry runs, and changes only where its own pods go", async () => {
  const s = await scene();
  const { namespace } = s;
  const [worker] = s.workers;
  const containers = [{ name: "main", image: "example.com/task" }];
  const own = { [MARK.workloadUid]: "any" };
  const aPod = (name, labels?) => ({
    metadata: { namespace, name, labels },
    spec: { containers, activeDeadlineSeconds: 600, schedulingGates: [{ name: "example.com/gate" }] },
  });
  await asRuntime(worker).with({ dryRun: true }).create(pods, aPod("trial"));
  await expect(asRuntime(worker).create(pods, aPod("real", own))).rejects.toThrow(/403 .*only as a dry run/);
  await expect(asRuntime(s.manager).create(pods, aPod("real", own))).rejects.toThrow(/403 .*cannot create/);

  const pin = { spec: { nodeSelector: { rack: "1" }, schedulingGates: null } };
  for (const cluster of [worker, s.manager]) {
    await s.create(pods, aPod("ours", own), cluster);
    await s.create(pods, aPod("theirs"), cluster);
    const patch = (name, change) => asRuntime(cluster).patch(pods, { namespace, name }, change);
    for (const [name, change] of [
      ["theirs", pin],
      ["theirs", { metadata: { labels: own } }],
      ["ours", { metadata: { labels: { app: "other" } } }],
      ["ours", { metadata: { annotations: { note: "any" } } }],
      ["ours", { metadata: { finalizers: ["example.com/keep"] } }],
      [
        "ours",
        {
          spec: {
            containers: [
              {
                ...(await cluster.client.get(pods, { namespace, name: "ours" })).spec.containers[0],
                image: "example.com/other",
              },
            ],
          },
        },
      ],
      ["ours", { spec: { activeDeadlineSeconds: 1 } }],
    ])
      await expect(patch(name, change), JSON.stringify(change)).rejects.toThrow(/403 .*only the node selector/);
    const { spec } = await patch("ours", pin);
    expect([spec.nodeSelector, spec.schedulingGates]).toEqual([{ rack: "1" }, undefined]);

    const bound = { ...aPod("bound", own), spec: { containers, nodeName: "any", terminationGracePeriodSeconds: 0 } };
    await s.create(pods, bound, cluster);
    const remove = (name) => asRuntime(cluster).delete(pods, { namespace, name });
    for (const name of ["theirs", "bound"]) await expect(remove(name)).rejects.toThrow(/403 .*may delete only/);
    await remove("ours");

    await s.create(pods, aPod("kueues", { "kueue.x-k8s.io/podset": "main" }), cluster);
    const isPinned = await patch("kueues", pin).then(
      () => true,
      () => false,
    );
    expect(isPinned).toBe(cluster === s.manager);
  }
});

test("someone who may write Workloads but not admit them cannot forge the workers' answers", async () => {
  const s = await tenantScene();
  const { namespace, tenant } = s;
  const user = { kind: "User", apiGroup: RBAC_GROUP, name: namespace };
  const rights = [may(["create", "patch"], workloads.group, [workloads.plural])];
  await applyManifests(s.manager.client, grant({ namespace, name: "workloads" }, [user], rights));
  const aWorkload = (name, annotations?) => ({
    metadata: { namespace, name, annotations },
    spec: { podSets: [{ template: {} }] },
  });
  const forged = { [MARK.pods]: "{}" };
  await s.eventually("the tenant has the right", () => tenant.client.create(workloads, aWorkload("honest")));
  await s.create(workloads, aWorkload("answered", forged));
  const annotate = (name, annotations) =>
    tenant.client.patch(workloads, { namespace, name }, { metadata: { annotations } });
  for (const write of [
    () => tenant.client.create(workloads, aWorkload("forged", forged)),
    () => annotate("honest", forged),
    () => annotate("answered", { [MARK.pods]: null }),
  ])
    await expect(write(), String(write)).rejects.toThrow(/403 .*Only Berth writes/);
  await annotate("answered", { note: "mine" });
  await s.manager.client.delete(workloads, { namespace, name: "honest" });
});
