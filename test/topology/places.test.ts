import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { KUEUE } from "../../lib/model/api/names.ts";
import { byHostname, examineNodes } from "../../lib/model/topology/failed-nodes.ts";
import { isGated } from "../../lib/model/topology/pinning.ts";
import { isLive, lacksPods, placeGatedPods } from "../../lib/model/topology/places.ts";
import { HOSTNAME } from "../../lib/model/topology/request.ts";
import { aPod, onHosts, RACK } from "./objects.ts";

const BY_INDEX = { indexLabel: "index" };
const ranked = (...indexes) => indexes.map((index) => aPod(`p${index}`, { index }));
const inJob = (job, index) => aPod(`j${job}p${index}`, { index, labels: { job: String(job) } });
const IN_JOBS = { ...BY_INDEX, subGroups: { indexLabel: "job", count: 2, size: 2 } };

// A space parts moves that are made at once, and a bar parts turns.
test.each([
  { title: "ranks take their places, whatever came first", pods: ranked(2, 0, 1), moves: "p2:b | p0:a p1:a" },
  { title: "a rank does not wait for those before it", pods: ranked(2), moves: "p2:b" },
  {
    title: "pods without ranks go one by one",
    pods: ["x", "y", "z"].map((name) => aPod(name)),
    moves: "x:a | y:a | z:b",
  },
  { title: "a kind without ranks ignores the label", ranks: null, pods: ranked(2), moves: "p2:a" },
  { title: "a pod too many stays gated", places: "a", pods: [aPod("x"), aPod("y")], moves: "x:a" },
  { title: "a pinned pod keeps its place", places: "ab", pods: [aPod("x", { at: "a" }), aPod("y")], moves: "y:b" },
  ...[{ phase: "Failed" }, { phase: "Succeeded" }, { deleted: true }].map((end) => ({
    title: `a pod that is ${JSON.stringify(end)} leaves its place to the next`,
    places: "ab",
    pods: [aPod("old", { index: 0, at: "a", ...end }), ...ranked(0)],
    moves: "p0:a",
  })),
  { title: "a gated pod that is being deleted gets none", pods: [aPod("x", { deleted: true })], moves: "" },
  { title: "an index past the count takes what is left", places: "ab", pods: ranked(0, 7), moves: "p0:a | p7:b" },
  {
    title: "a rank whose place is taken gets the one that is left",
    places: "ab",
    pods: [aPod("p1", { index: 1, at: "a" }), ...ranked(0)],
    moves: "p0:b",
  },
  { title: "a host may be listed twice", places: "aba", pods: ranked(0, 1, 2), moves: "p0:a | p1:b p2:a" },
  {
    title: "Jobs follow each other",
    places: "abcd",
    ranks: IN_JOBS,
    pods: [inJob(1, 0), inJob(0, 1)],
    moves: "j1p0:c | j0p1:b",
  },
  {
    title: "an index past its Job's size is no rank",
    places: "abcd",
    ranks: IN_JOBS,
    pods: [inJob(0, 3)],
    moves: "j0p3:a",
  },
  {
    title: "indexes may start at 1",
    places: "ab",
    ranks: { ...BY_INDEX, firstIndex: 1 },
    pods: ranked(2, 1),
    moves: "p2:b | p1:a",
  },
  {
    title: "Kueue's offset is not added to the kind's own",
    places: "ab",
    ranks: { ...BY_INDEX, firstIndex: 1 },
    pods: [aPod("p2", { index: 2, annotations: { [KUEUE.podIndexOffset]: "1" } })],
    moves: "p2:b",
  },
  { title: "a rank waits for its closed host", closed: "a", pods: ranked(0, 2), moves: "p2:b", awaited: ["a"] },
  { title: "a pod without rank passes a closed host", closed: "a", pods: [aPod("x")], moves: "x:b" },
  { title: "and waits if only that is left", closed: "a", pods: [aPod("x"), aPod("y")], moves: "x:b", awaited: ["a"] },
])("$title", ({ places = "aab", ranks = BY_INDEX, closed = "", pods, moves, awaited = [] }) => {
  const placing = placeGatedPods({ assignment: onHosts(places), pods }, ranks ?? undefined, new Set(closed));
  const shown = placing.turns.map((turn) => turn.map(({ pod, place }) => `${pod.metadata.name}:${place[HOSTNAME]}`));
  expect(shown.map((turn) => turn.join(" ")).join(" | ")).toBe(moves);
  expect(placing.awaited).toEqual(awaited);
});

test("a place above the host names every level, since two blocks may each have a rack of one name", () => {
  const domains = ["b1", "b2"].map((block) => ({ values: [block, "r1"], count: 1 }));
  const first = { ...aPod("x"), spec: { nodeSelector: { block: "b1", [RACK]: "r1" } } };
  const set = { assignment: { levels: ["block", RACK], domains }, pods: [first, aPod("y")] };
  expect(placeGatedPods(set, undefined, new Set()).turns[0][0].place).toEqual({ block: "b2", [RACK]: "r1" });
});

test("invocations that have seen different pods never over-fill a place, and the next one fills all", async () => {
  const step = fc.tuple(
    fc.constantFrom("create", "create", "end", "touch", "look", "move", "move", "move"),
    fc.nat(11),
  );
  const property = fc.property(fc.array(step, { minLength: 30, maxLength: 80 }), (steps) => {
    const pods = new Map();
    const runs = [[], [], []];
    const look = () => placeGatedPods({ assignment: onHosts("abbc"), pods: [...pods.values()] }, BY_INDEX, new Set());
    const rewrite = ({ metadata: { name, labels } }, more) =>
      pods.set(name, aPod(name, { index: labels.index, ...more }));
    const placed = () => [...pods.values()].filter((pod) => isLive(pod) && !isGated(pod));
    for (const [at, [action, pick]] of steps.entries()) {
      const some = [...pods.values()].filter(isLive).at(pick % 4);
      const turns = runs[pick % 3];
      if (action === "create") pods.set(`p${at}`, aPod(`p${at}`, { index: pick < 8 ? pick % 5 : undefined }));
      if (action === "end" && some) rewrite(some, { phase: "Failed" });
      if (action === "touch" && some && isGated(some)) rewrite(some);
      if (action === "look") runs[pick % 3] = look().turns.map((turn) => [...turn]);
      if (action === "move" && turns.length) {
        const [{ pod, place }] = turns[0].splice(pick % turns[0].length, 1);
        if (pods.get(pod.metadata.name) === pod) rewrite(pod, { at: place[HOSTNAME] });
        // The rest of its turn may be on its way already.
        else turns.length = 1;
        if (!turns[0].length) turns.shift();
      }
      expect(
        placed()
          .map(({ spec }) => spec.nodeSelector[HOSTNAME])
          .sort()
          .join(""),
      ).toMatch(/^a?b{0,2}c?$/);
    }
    expect(placed().length + look().turns.flat().length).toBe(Math.min(4, [...pods.values()].filter(isLive).length));
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test.each([
  [[aPod("x")], true],
  [[aPod("x"), aPod("y", { at: "b", phase: "Failed" })], true],
  [[aPod("x"), aPod("y", { at: "b", phase: "Succeeded" })], false],
  [[aPod("x"), aPod("y")], false],
])("more pods are expected only for places whose work is not done (%#)", (pods, lacks) => {
  expect(lacksPods({ assignment: onHosts("ab"), pods })).toBe(lacks);
});

describe("host a, beside a host b that works,", () => {
  const ready = (status) => ({ status: { conditions: [{ type: "Ready", status }] } });
  const node = (host, more) => ({
    metadata: { name: `node-${host}`, labels: { [HOSTNAME]: host } },
    spec: {},
    ...ready("True"),
    ...more,
  });
  const [GONE, DOWN, SILENT] = [null, ready("Unknown"), { status: {} }];
  const CORDONED = { spec: { unschedulable: true } };
  const TAINTED = { spec: { taints: [{ key: "repair", effect: "NoSchedule" }] } };
  const [running, unbound] = [aPod("x", { at: "a", bound: true }), aPod("y", { at: "a" })];
  const leaving = aPod("x", { at: "a", bound: true, deleted: true });

  test.each([
    { title: "is sound while its pods wait for the scheduler", a: {}, pods: [unbound] },
    { title: "has failed once it is deleted", a: GONE, pods: [running], failed: ["a"] },
    { title: "has failed if it has no Ready condition", a: SILENT, pods: [running], failed: ["a"] },
    { title: "may come back while its pod is not evicted", a: DOWN, pods: [running] },
    { title: "has failed when that pod is evicted", a: DOWN, pods: [leaving], failed: ["a"] },
    { title: "may be cordoned under a running pod", a: CORDONED, pods: [running, unbound] },
    { title: "has failed if it was cordoned first", a: CORDONED, pods: [unbound], failed: ["a"], stranded: ["y"] },
    { title: "has failed if a gated pod waits for it", a: TAINTED, pods: ranked(0), failed: ["a"] },
    {
      title: "may have a taint that is tolerated",
      a: TAINTED,
      pods: [aPod("y", { at: "a", tolerations: [{ key: "repair", operator: "Exists" }] })],
    },
    { title: "may go when no pod needs it", a: GONE, pods: [aPod("z", { at: "b", bound: true })] },
    { title: "stays listed while it is closed", a: DOWN, listed: ["a"], pods: [aPod("z", { at: "b" })], failed: ["a"] },
    { title: "is dropped when it recovers", a: {}, listed: ["a"], pods: ranked(0), hasPodsToUngate: true },
    {
      title: "strands a pod when it is no longer assigned",
      a: {},
      places: "bb",
      pods: [unbound, running],
      stranded: ["y"],
    },
    {
      title: "cannot be replaced under an affinity",
      a: GONE,
      pods: [aPod("x", { loose: true, bound: "a" })],
      failed: ["a"],
      canMove: false,
    },
    {
      title: "is not missed under an affinity that is met",
      a: GONE,
      pods: [aPod("x", { loose: true, bound: "b" })],
      canMove: false,
    },
  ])("$title", ({ title: _, a, places = "aab", listed = [], pods, ...wanted }) => {
    const hosts = byHostname(a ? [node("a", a), node("b")] : [node("b")]);
    const found = examineNodes({ assignment: onHosts(places), pods }, BY_INDEX, { hosts, listed });
    expect({ ...found, stranded: found.stranded.map(({ metadata }) => metadata.name) }).toEqual({
      ...{ failed: [], stranded: [], canMove: true, hasPodsToUngate: false },
      ...wanted,
    });
  });
});
