import { describe, expect, test } from "vitest";
import { NODE_LABEL } from "../../lib/model/api/capacity.ts";
import { moveFor } from "../../lib/scheduling/autoscalers/moves.ts";
import { outlooksOf } from "../../lib/scheduling/autoscalers/outlook.ts";
import { lasting, withBackoffs, withFindings } from "../../lib/scheduling/autoscalers/shortages.ts";
import { offeringsOf } from "../../lib/scheduling/placement/pools/offerings.ts";
import { SIZES } from "../../lib/tools/sandbox/autoscaler/ec2.ts";
import { ago, GPU, NOW } from "./autoscalers.ts";

const pool = {
  name: "gpu",
  autoscaler: "Karpenter",
  state: "Ready",
  capacityTypes: ["reserved", "spot", "on-demand"],
  reservations: [{ id: "cr-1", instanceType: "p5.48xlarge" }],
};
const offerings = offeringsOf([pool], { known: SIZES, isComplete: true });
const EIGHT_GPUS = ["p4d.24xlarge", "p5.48xlarge"];

const aPod = (uid, { age = 60, type = "spot", gpus = 8, nodeName, status } = {}) => ({
  metadata: { uid, creationTimestamp: ago(age) },
  spec: {
    nodeName,
    nodeSelector: { [NODE_LABEL.capacityType]: type },
    containers: [{ resources: { limits: { [GPU]: gpus } } }],
  },
  status,
});
const anEvent = (involvedObject, reason, message, age, component = "karpenter") => ({
  metadata: {},
  involvedObject,
  reason,
  message,
  lastTimestamp: ago(age),
  source: { component },
});
const nominated = (claim, age) => anEvent({ uid: "a" }, "Nominated", `Pod should schedule on: nodeclaim/${claim}`, age);
const failed = (name, age, code = "InsufficientInstanceCapacity") =>
  anEvent({ name }, "InsufficientCapacityError", code, age);
const refused = (why, age, by) => anEvent({ uid: "a" }, "FailedScheduling", `Failed to schedule pod, ${why}`, age, by);
const NO_OFFERING = "no instance type has the required offering";
const LIMITS = "all available instance types exceed limits for nodepool";
const aLaunch = (stage, age, more) => ({
  pool: "gpu",
  capacityType: "spot",
  instanceType: "p5.48xlarge",
  room: { [GPU]: 8 },
  stage,
  sinceMs: NOW - age * 1000,
  ...more,
});
const aShortage = (more) => ({
  pool: "gpu",
  capacityType: "spot",
  instanceTypes: EIGHT_GPUS,
  cause: "StockOut",
  message: "",
  since: ago(200),
  lastFound: ago(200),
  until: ago(20),
  failures: 1,
  ...more,
});
const judged = (pods, { events = [], launches = [], shortages = [], bound = [] }) =>
  outlooksOf(pods, { offerings, pods: bound, events, launches, shortages, nowMs: NOW });

const justJoined = aLaunch("Joined", 58, { joined: { node: "n", atMs: NOW - 2000 } });
const firstTry = [nominated("gpu-aaaaa", 58), failed("gpu-aaaaa", 55)];
const stockOut = [...firstTry, refused(NO_OFFERING, 50)];

describe("a pod without a node", () => {
  test.each([
    { title: "nothing is said of it", is: "undecided" },
    { title: "a node is launched", launches: [aLaunch("Launched", 50)], is: "coming" },
    {
      title: "a node of another capacity type is launched",
      launches: [aLaunch("Launched", 50, { capacityType: "on-demand" })],
      is: "undecided",
    },
    {
      title: "the scheduler preempts for it",
      pod: { status: { nominatedNodeName: "n" } },
      events: [refused(LIMITS, 50)],
      is: "coming",
    },
    { title: "its node has just joined", events: stockOut, launches: [justJoined], is: "coming" },
    {
      title: "the node that has just joined is full",
      events: stockOut,
      launches: [justJoined],
      bound: [aPod("b", { nodeName: "n" })],
      is: "short StockOut",
    },
    {
      title: "it is refused in the second of its nomination",
      events: [refused(NO_OFFERING, 58), ...firstTry],
      is: "short StockOut",
    },
    { title: "one launch failed", events: firstTry, is: "undecided" },
    { title: "several failed at one moment", events: [...firstTry, failed("gpu-bbbbb", 54)], is: "undecided" },
    {
      title: "one failed and another is asked for",
      events: stockOut,
      launches: [aLaunch("Requested", 2)],
      is: "undecided",
    },
    { title: "one failed and another succeeded", events: stockOut, launches: [aLaunch("Launched", 5)], is: "coming" },
    { title: "one failed and nothing else can be tried", events: stockOut, is: "short StockOut" },
    {
      title: "launches keep failing",
      events: [...firstTry, failed("gpu-bbbbb", 20)],
      launches: [aLaunch("Requested", 2)],
      is: "short StockOut",
    },
    {
      title: "only strangers' launches keep failing",
      events: [failed("gpu-aaaaa", 55), failed("gpu-bbbbb", 20)],
      is: "undecided",
    },
    {
      title: "it is refused for a failure just before it",
      events: [failed("gpu-aaaaa", 150), refused(NO_OFFERING, 50)],
      is: "short StockOut",
    },
    {
      title: "the account is at its quota",
      events: [failed("gpu-aaaaa", 55, "VcpuLimitExceeded"), refused(NO_OFFERING, 50)],
      is: "short AccountQuota",
    },
    { title: "its pool cannot launch", launches: [aLaunch("Failing", 50)], is: "short BrokenPool" },
    {
      title: "its reservation is used up",
      pod: { type: "reserved" },
      events: [refused(NO_OFFERING, 50)],
      is: "short StockOut",
    },
    {
      title: "all that suits it is short on record",
      shortages: [aShortage({ until: ago(-60) })],
      is: "short StockOut",
    },
    {
      title: "only a part is",
      shortages: [aShortage({ until: ago(-60), instanceTypes: ["p5.48xlarge"] })],
      is: "undecided",
    },
    {
      title: "it tries out a shortage that has lapsed",
      shortages: [aShortage()],
      events: [failed("gpu-aaaaa", 210)],
      is: "undecided",
    },
    { title: "the failure is old", events: [failed("gpu-aaaaa", 900), refused(NO_OFFERING, 50)], is: "refused" },
    { title: "a node has come since the failure", events: stockOut, launches: [aLaunch("Joined", 30)], is: "refused" },
    {
      title: "the failure is another pool's",
      events: [failed("gpu-big-aaaaa", 55), refused(NO_OFFERING, 50)],
      is: "refused",
    },
    {
      title: "limits hold it while a stranger's launch fails",
      events: [failed("gpu-aaaaa", 55), refused(LIMITS, 50)],
      is: "refused",
    },
    { title: "limits have only just held it", pod: { age: 10 }, events: [refused(LIMITS, 8)], is: "undecided" },
    { title: "a refusal is taken back", events: [refused(LIMITS, 50), nominated("gpu-aaaaa", 3)], is: "undecided" },
    { title: "Auto Mode refuses it", events: [refused(LIMITS, 50, "eks-auto-mode/compute")], is: "refused" },
    {
      title: "only a scheduler refuses it",
      events: [refused("0/2 nodes are available", 50, "volcano")],
      is: "undecided",
    },
  ])("is $is when $title", ({ pod, is, ...signs }) => {
    const [{ kind, cause = "" }] = judged([aPod("a", pod)], signs).values();
    expect(`${kind} ${cause}`.trim()).toBe(is);
  });

  test("shares a launched node with others, oldest first, as far as it has room", () => {
    const pods = [10, 30, 20].map((age) => aPod(`aged-${age}`, { age, gpus: 4 }));
    const outlooks = judged(pods, { launches: [aLaunch("Launched", 5)] });
    expect(pods.map((pod) => outlooks.get(pod).kind)).toEqual(["undecided", "coming", "coming"]);
  });
});

describe("the record", () => {
  const after = (shortages, events = stockOut) => {
    const [{ findings = [] }] = judged([aPod("a")], { events, shortages }).values();
    return withFindings(shortages, [...findings, ...findings], offerings, NOW);
  };

  test("names only what the pod could have used, and counts one finding once", () => {
    const message = "InsufficientInstanceCapacity";
    const first = after([]);
    expect(first).toEqual([aShortage({ message, since: ago(0), lastFound: ago(0), until: ago(-180) })]);
    expect(after(first)).toEqual(first);
  });

  test.each([
    [1, 360],
    [2, 720],
    [9, 900],
  ])("after %i failures and one more, lasts %i s", (failures, seconds) => {
    expect(after([aShortage({ failures })])).toMatchObject([
      { failures: failures + 1, since: ago(200), until: ago(-seconds) },
    ]);
  });

  test("is not renewed by the Event that it was made for", () => {
    const lapsed = [aShortage()];
    expect(after(lapsed, [failed("gpu-aaaaa", 210), refused(NO_OFFERING, 50)])).toEqual(lapsed);
  });

  test.each([
    { title: "stays after it has lapsed", stays: true },
    { title: "goes when such a node is launched", launch: aLaunch("Launched", 10) },
    { title: "stays for a node from before", launch: aLaunch("Joined", 201), stays: true },
    {
      title: "stays for a node of another size",
      launch: aLaunch("Joined", 10, { instanceType: "g5.xlarge" }),
      stays: true,
    },
    {
      title: "stays for a node of another capacity type",
      launch: aLaunch("Joined", 10, { capacityType: "on-demand" }),
      stays: true,
    },
    {
      title: "of a broken pool stays until a node joins",
      given: { cause: "BrokenPool" },
      launch: aLaunch("Launched", 10),
      stays: true,
    },
    { title: "goes when it is long past", given: { until: ago(1801) } },
    { title: "goes with its pool", given: { pool: "gone" } },
  ])("$title", ({ given, launch, stays }) => {
    expect(lasting([aShortage(given)], [pool], launch ? [launch] : [], NOW)).toHaveLength(stays ? 1 : 0);
  });

  test("follows a node group's backoff, and counts each one once", () => {
    const group = { ...pool, capacityTypes: ["spot"] };
    const seen = (shortages, seconds) =>
      withBackoffs(shortages, [{ pool: "gpu", cause: "StockOut", message: "" }], [group], NOW + seconds * 1000);
    const during = seen(seen([], 0), 60);
    expect(during).toMatchObject([{ since: ago(0), until: ago(-180), failures: 1 }]);
    expect(seen(during, 400)).toMatchObject([{ since: ago(0), failures: 2 }]);
  });
});

test.each([
  {
    title: "with no node moves",
    kinds: ["undecided", "short"],
    move: { outlook: { kind: "short" }, partialSinceMs: undefined },
  },
  { title: "stays while any node is on its way", kinds: ["short", "coming"], placed: {} },
  { title: "stays until the autoscaler answers", kinds: ["undecided"] },
  {
    title: "with some of its nodes counts from the first",
    kinds: ["undecided"],
    placed: { age: 40 },
    move: { partialSinceMs: NOW - 40_000 },
  },
  {
    title: "whose launcher alone is placed has none of its nodes",
    kinds: ["short"],
    placed: { gpus: 0 },
    move: { partialSinceMs: undefined },
  },
])("a job $title", ({ kinds, placed, move }) => {
  const outlooks = new Map(kinds.map((kind) => [aPod(kind), { kind }]));
  const pods = [...outlooks.keys(), ...(placed ? [aPod("placed", { ...placed, nodeName: "n" })] : [])];
  expect(moveFor(pods, outlooks)).toEqual(move && expect.objectContaining(move));
});
