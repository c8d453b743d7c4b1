import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { decodeSlice } from "../../lib/scheduling/nodes/slices.ts";
import { GPU } from "../placement/builders.ts";
import { admitGangs, aFleet, aGang, aNode, aPod, LEVELS, slicesFor } from "./racks.ts";

const range = (count) => Array.from({ length: count }, (_, index) => index);
const NODES = range(1000).map((at) => aNode(`b${at >> 7}/r${at >> 3}/n${at}`));
const SLICES = slicesFor("east", NODES);

test("every node is kept, with its labels and room", () => {
  const east = { nodes: NODES, pods: [aPod("n9", { [GPU]: 3 })] };
  const root = aFleet({ clusters: { east } }).placer().domainsOf("east", LEVELS);
  expect([root.nodes, root.allocatable.get(GPU), root.free.get(GPU)]).toEqual([1000, 8000, 7997]);
  const rack = root.children()[0].children()[1];
  expect([rack.path, rack.free.get(GPU)]).toEqual([["b0", "r1"], 61]);
});

test("a change rewrites only its own slice, and the order of the nodes none", () => {
  const changed = slicesFor("east", NODES.toReversed(), [aPod("n9", { cpu: 1 })]);
  expect(SLICES).toHaveLength(4);
  expect(changed.filter(({ spec }, at) => spec.nodes !== SLICES[at].spec.nodes)).toHaveLength(1);
});

test("slices grow in number, not in size", () => {
  const noise = (text) => createHash("sha256").update(text).digest("hex").slice(0, 63);
  const labelsOf = (at) => Object.fromEntries(range(60).map((label) => [`l${label}`, noise(`${at} ${label}`)]));
  const slices = slicesFor(
    "east",
    range(300).map((at) => aNode(`a/1/n${at}`, 8, { labels: labelsOf(at) })),
  );
  expect(slices.length).toBeGreaterThan(1);
  expect(Math.max(...slices.map(({ spec }) => spec.nodes.length))).toBeLessThanOrEqual(512 * 1024);
  expect(slices.flatMap((slice) => decodeSlice(slice).nodes)).toHaveLength(300);
});

test("a node that is in two slices counts once", () => {
  const slices = [...slicesFor("east", NODES.slice(0, 100)), ...SLICES];
  expect(
    aFleet({ clusters: { east: { slices } } })
      .placer()
      .domainsOf("east", LEVELS).nodes,
  ).toBe(1000);
});

test("a slice that cannot be read harms only its own cluster", () => {
  const slices = [{ ...SLICES[0], spec: { ...SLICES[0].spec, nodes: "damaged" } }, ...SLICES.slice(1)];
  const clusters = { east: { slices }, west: [aNode("a/1/only")] };
  expect(admitGangs({ clusters, jobs: [aGang("job", { required: "rack" })] }).job.clusters).toEqual(["west"]);
});
