import { expect, test } from "vitest";
import { clusterQueues } from "../../lib/model/api/kueue.ts";
import { decide } from "../../lib/scheduling/engine/decide.ts";
import { aCluster, aFlavor, aJob, aPlacer, GPU, holding, nodes } from "./builders.ts";

const flavor = aFlavor("any", {});
const queue = clusterQueues.schema.parse({
  metadata: { name: "team" },
  spec: {
    preemption: { withinClusterQueue: "LowerPriority" },
    resourceGroups: [
      { coveredResources: [GPU], flavors: [{ name: "any", resources: [{ name: GPU, nominalQuota: 100 }] }] },
    ],
  },
});
const clusters = Object.entries({ a: 1, b: 1, c: 2 }).map(([name, count]) =>
  aCluster(name, { shapes: [nodes(count, { [GPU]: 8 })] }),
);

const asking = (uid, gpus, priority = 0) => ({
  ...aJob({ requests: { [GPU]: gpus } }),
  uid,
  shape: String(gpus),
  priority,
});

function running(uid, cluster, priority) {
  const holder = holding(cluster, { requests: { [GPU]: 8 } });
  const assignment = [{ ...holder.assignment[0], flavors: { [GPU]: "any" }, usage: { [GPU]: 8n } }];
  return { ...holder, uid, priority, assignment, usage: [{ flavor: "any", resource: GPU, amount: 8n }] };
}

function pass(candidates, holders = []) {
  const snapshot = {
    flavors: new Map([["any", flavor]]),
    cohorts: [],
    queues: [queue],
    inactiveQueues: new Set(),
    candidates,
    holders,
    fairSharing: { enabled: false, strategies: [] },
  };
  return decide(snapshot, aPlacer({ clusters, holders, flavors: [flavor] }));
}

test("with quota to spare, 40 one-GPU jobs fill 8, 8 and 16 GPUs, past a job that no cluster can hold", () => {
  const small = Array.from({ length: 40 }, (_, index) => asking(`small-${index}`, 1));
  const groups = Object.groupBy(pass([asking("huge", 9, 5), ...small]), ({ kind, clusters }) => clusters?.[0] ?? kind);
  const counts = Object.fromEntries(Object.entries(groups).map(([key, { length }]) => [key, length]));
  expect(counts).toEqual({ a: 8, b: 8, c: 16, wait: 9 });
  expect(groups.wait.find(({ candidate }) => candidate.uid === "huge").message).toContain(
    `a, b, c: a pod asks for 9 ${GPU}`,
  );
});

test("a job preempts for room, although quota is free", () => {
  const holders = [running("1", "a", 9), running("2", "b", 0), running("3", "c", 9), running("4", "c", 9)];
  const [decision] = pass([asking("urgent", 8, 5)], holders);
  expect(decision).toMatchObject({ kind: "preempt", victims: [{ holder: { uid: "2" } }] });
});
