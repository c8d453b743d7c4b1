import { expect, test } from "vitest";
import { nodes, pods } from "../../lib/model/api/core.ts";
import { MARK } from "../../lib/model/api/names.ts";
import { nodeShapes } from "../../lib/scheduling/nodes/capacity.ts";
import { aCluster, GPU, place } from "../placement/builders.ts";

const HOSTNAME = "kubernetes.io/hostname";
const SIZE = { cpu: "8", memory: "32Gi", pods: "110" };
const NO_ROOM = { cpu: "0", memory: "0", pods: "0" };
const taint = (key, effect = "NoSchedule") => ({ key, effect });

const aNode = (name, { labels, allocatable = SIZE, ready = "True", ...spec } = {}) =>
  nodes.schema.parse({
    metadata: { name, labels: { [HOSTNAME]: name, ...labels } },
    spec,
    status: { allocatable, conditions: [{ type: "Ready", status: ready }] },
  });

const aPod = (nodeName, requests, { labels, phase } = {}) =>
  pods.schema.parse({
    metadata: { labels },
    spec: { nodeName, containers: [{ resources: { requests } }] },
    status: { phase },
  });

test("equal nodes make one shape", () => {
  const alike = ["a", "b"].map((name) => aNode(name, { labels: { zone: "x" }, taints: [taint("gpu")] }));
  expect(nodeShapes(alike, [], "us")).toEqual([
    {
      count: 2,
      labels: { zone: "x" },
      varyingLabels: [HOSTNAME],
      taints: [taint("gpu")],
      allocatable: SIZE,
      free: SIZE,
    },
  ]);
});

test.each([
  ["a stranger's pod", aPod("a", { cpu: "1500m", memory: "2Gi" }), { cpu: "6500m", memory: "30Gi", pods: "109" }],
  [
    "another manager's pod",
    aPod("a", { cpu: "1" }, { labels: { [MARK.manager]: "them" } }),
    { ...SIZE, cpu: "7", pods: "109" },
  ],
  ["a pod larger than the node", aPod("a", { cpu: "9" }), { ...SIZE, cpu: "0", pods: "109" }],
  ["Berth's pod", aPod("a", { cpu: "1" }, { labels: { [MARK.manager]: "us" } }), SIZE],
  ["an ended pod", aPod("a", { cpu: "1" }, { phase: "Succeeded" }), SIZE],
  ["a pod without a node", aPod(undefined, { cpu: "1" }), SIZE],
])("free room with %s", (_title, pod, free) => {
  expect(nodeShapes([aNode("a")], [pod], "us")[0].free).toEqual(free);
});

test.each([
  ["cordoned", { unschedulable: true, taints: [taint("node.kubernetes.io/unschedulable")] }],
  ["not ready", { ready: "Unknown", taints: [taint("node.kubernetes.io/unreachable", "NoExecute")] }],
  ["short of disk", { taints: [taint("node.kubernetes.io/disk-pressure")] }],
])("a node that is %s has no room, yet rules nothing out", (_title, node) => {
  const shapes = nodeShapes([aNode("a", node)], [], "us");
  expect(shapes).toEqual([{ count: 1, varyingLabels: [HOSTNAME], allocatable: SIZE, free: NO_ROOM }]);
  expect(place({ clusters: [aCluster("w", { shapes })] }).kind).toBe("noRoom");
});

test("nodes that report no size are no shapes", () => {
  expect(nodeShapes([aNode("a", { allocatable: {} })], [], "us")).toEqual([]);
});

function largeCluster(sizeOf, labelsOf) {
  const indexes = Array.from({ length: 600 }, (_, index) => index);
  return [
    indexes.map((index) =>
      aNode(`n${index}`, { allocatable: sizeOf(index), labels: { id: `i${index}`, ...labelsOf(index) } }),
    ),
    indexes.map((index) => aPod(`n${index}`, { cpu: `${index * 7}m`, [GPU]: String(index % 9) })),
  ];
}

test("a busy cluster keeps its pools and its count of free GPUs", () => {
  const [all, running] = largeCluster(
    () => ({ ...SIZE, [GPU]: "8" }),
    (index) => ({ pool: `p${index % 2}` }),
  );
  const shapes = nodeShapes(all, running, "us");
  expect(shapes.length).toBeLessThanOrEqual(64);
  expect(new Set(shapes.map(({ labels }) => labels.pool))).toEqual(new Set(["p0", "p1"]));
  const usedGpus = running.reduce((sum, { spec }) => sum + Number(spec.containers[0].resources.requests[GPU]), 0);
  expect(shapes.reduce((sum, { count, free }) => sum + count * Number(free[GPU]), 0)).toBe(600 * 8 - usedGpus);
});

test("merging is bounded, ignores order, and turns away no pod that a real node has room for", () => {
  const [all, running] = largeCluster(
    (index) => ({ ...SIZE, cpu: String(8 + (index % 97)), [GPU]: "8" }),
    (index) => ({ rack: `r${index % 200}` }),
  );
  const shapes = nodeShapes(all, running, "us");
  expect(shapes.length).toBeLessThanOrEqual(64);
  expect(shapes.reduce((sum, { count }) => sum + count, 0)).toBe(600);
  expect(JSON.stringify(nodeShapes(all.toReversed(), running.toReversed(), "us"))).toBe(JSON.stringify(shapes));
  const clusters = [aCluster("w", { shapes })];
  for (const [index, { metadata, status }] of all.entries()) {
    const requests = { cpu: `${status.allocatable.cpu * 1000 - index * 7}m`, [GPU]: 8 - (index % 9) };
    expect(place({ clusters, job: { requests, nodeSelector: metadata.labels } }).kind).toBe("placed");
  }
});
