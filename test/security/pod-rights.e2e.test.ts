import { expect, test } from "vitest";
import { KubeClient } from "../../lib/clients/kube/client.ts";
import { pods } from "../../lib/model/api/core.ts";
import { MARK } from "../../lib/model/api/names.ts";
import { scene } from "../support/index.ts";

function asRuntime({ name, client: { connection } }) {
  const identity = { "impersonate-user": "berth", "impersonate-group": "berth:runtime" };
  return new KubeClient(name, (sent) => connection.transport({ ...sent, headers: { ...sent.headers, ...identity } }));
}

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
  }
});
