import { dump } from "js-yaml";
import { describe, expect, test } from "vitest";
import { describeInstanceTypes } from "../../lib/clients/aws/services/ec2.ts";
import { Cache } from "../../lib/clients/cache.ts";
import { readSizes } from "../../lib/controllers/reconcile-cluster/read-sizes.ts";
import { NODE_LABEL } from "../../lib/model/api/capacity.ts";
import { karpenterPools, launchesOf, openNodes } from "../../lib/scheduling/autoscalers/karpenter.ts";
import { nodeGroupsOf } from "../../lib/scheduling/autoscalers/node-groups.ts";
import { sizesFor } from "../../lib/scheduling/autoscalers/sizes.ts";
import { namedNodes } from "../../lib/scheduling/nodes/capacity.ts";
import { toNodeSlices } from "../../lib/scheduling/nodes/slices.ts";
import { judgePools } from "../../lib/tools/cli/actions/doctor-workers.ts";
import { INSTANCE_TYPES_XML, SIZES } from "../../lib/tools/sandbox/autoscaler/ec2.ts";
import { stubAws, xmlFault } from "../aws/aws-stub.ts";
import { aClaim, ago, aNode, aNodePool, G5, GPU, is, NOW } from "./autoscalers.ts";

function survey(nodePools, { claims = [], nodes = [], classes = [] } = {}) {
  const karpenter = { nodePools, claims, classes: new Map([["karpenter.k8s.aws", classes]]) };
  const launches = launchesOf(karpenter, nodes, NOW);
  return { launches, pools: karpenterPools(karpenter, launches, NOW), nodes: openNodes(karpenter, launches, nodes) };
}
const requiring = (key, operator, ...values) => ({ template: { requirements: [{ key, operator, values }] } });
const aClass = (status) => ({ metadata: { name: "default" }, status });
const aReservation = (id, more) => ({ id, instanceType: "p5.48xlarge", state: "active", ...more });
const LAUNCHED = [is("Launched")];
const JOINED = [is("Launched"), is("Initialized")];

describe("Karpenter", () => {
  test.each([
    { title: "has no limits unless told", pool: { state: "Ready", limits: undefined, headroom: undefined } },
    {
      title: "has the headroom that its status leaves, and none if it overshot",
      given: { limits: { cpu: "10", [GPU]: 8, nodes: 5 }, status: { resources: { cpu: "12", [GPU]: "3" }, nodes: 3 } },
      pool: { headroom: { cpu: "0", [GPU]: "5", nodes: "2" } },
    },
    {
      title: "counts the claims that its status does not show yet",
      given: { limits: { [GPU]: 8 } },
      claims: [aClaim("a", LAUNCHED), aClaim("b", LAUNCHED)],
      pool: { headroom: { [GPU]: "6" }, launching: [{ instanceType: "g5.xlarge", capacityType: "spot", count: 2 }] },
    },
    {
      title: "has the capacity types that it allows",
      given: requiring(NODE_LABEL.capacityType, "NotIn", "spot"),
      pool: { capacityTypes: ["reserved", "on-demand"] },
    },
    {
      title: "is not ready for the reason that its node class gives",
      classes: [aClass({ conditions: [is("Ready", "False", { message: "SubnetsReady=False" })] })],
      pool: { state: "NotReady", problem: "SubnetsReady=False" },
    },
    { title: "is unknown if its node class cannot be read", classes: "403", pool: { state: "Unknown" } },
    {
      title: "is unknown with a new operator",
      given: requiring("a", "Near"),
      pool: { state: "Unknown", problem: expect.stringContaining("Near") },
    },
    {
      title: "is unknown with a limit that is no quantity",
      given: { limits: { cpu: "lots" } },
      pool: { state: "Unknown" },
    },
    {
      title: "has the reservations that can still be used, and a block's is drained 40 minutes early",
      classes: [
        aClass({
          capacityReservations: [
            aReservation("open"),
            aReservation("block", { reservationType: "capacity-block", endTime: ago(-3600) }),
            aReservation("draining", { reservationType: "capacity-block", endTime: ago(-1800) }),
            aReservation("expiring", { state: "expiring" }),
            aReservation("ended", { endTime: ago(1) }),
          ],
        }),
      ],
      pool: { reservations: [{ id: "open" }, { id: "block", drainsAt: ago(-1200) }] },
    },
  ])("a pool $title", ({ given, pool, ...seen }) => {
    expect(survey([aNodePool("gpu", given)], seen).pools).toMatchObject([pool]);
  });

  test("pools go by weight, one of a fixed size is left out, and doctor names only the one that is not understood", () => {
    const { pools } = survey([
      aNodePool("a"),
      aNodePool("b", { weight: 5 }),
      aNodePool("c", requiring("a", "Near")),
      aNodePool("d", { replicas: 2 }),
    ]);
    expect(pools.map(({ name, state }) => `${name} ${state}`)).toEqual(["b Ready", "a Ready", "c Unknown"]);
    expect(judgePools("east", { status: { pools } })).toMatchObject([{ name: "Pool c on east" }]);
  });

  const unhealthy = { status: { conditions: [is("NodeRegistrationHealthy", "False")] } };
  const denied = [is("Launched", "Unknown", { reason: "Unauthorized" })];
  test.each([
    {
      title: "awaits its launch",
      conditions: [is("Launched", "Unknown", { reason: "AwaitingReconciliation" })],
      age: 90,
      stage: "Requested",
    },
    { title: "has just met an error", conditions: denied, stage: "Requested" },
    { title: "keeps meeting an error", conditions: denied, age: 40, stage: "Failing" },
    { title: "has a node that is starting", conditions: LAUNCHED, hasNode: true, stage: "Launched" },
    { title: "got its node after the nodes were read", conditions: JOINED, stage: "Launched" },
    { title: "has its node", conditions: JOINED, hasNode: true, stage: "Joined", isOpen: true },
    { title: "is slow", conditions: LAUNCHED, age: 600, stage: "Launched" },
    {
      title: "is slow in a pool whose nodes do not join",
      conditions: LAUNCHED,
      age: 600,
      given: unhealthy,
      stage: "Failing",
    },
  ])(
    "a claim that $title is $stage, and never both launching and open",
    ({ conditions, age, hasNode, given, stage, isOpen }) => {
      const found = survey([aNodePool("gpu", given)], {
        claims: [aClaim("a", conditions, age)],
        nodes: hasNode ? [aNode("a")] : [],
      });
      expect(found.launches).toMatchObject([{ stage }]);
      expect([found.pools[0].launching?.length ?? 0, found.nodes.length]).toEqual([
        Number(stage === "Launched"),
        isOpen ? 1 : 0,
      ]);
    },
  );

  test("a startup taint closes a node for now, and does not last", () => {
    const [startup, lasting] = ["node.cilium.io/agent-not-ready", GPU].map((key) => ({ key, effect: "NoSchedule" }));
    const node = aNode("a", { [NODE_LABEL.nodePool]: "gpu" }, { taints: [startup, lasting] });
    const { nodes } = survey([aNodePool("gpu", { template: { startupTaints: [startup] } })], { nodes: [node] });
    expect(namedNodes(nodes, [], "us")).toMatchObject([{ taints: [lasting], free: { [GPU]: 0n } }]);
  });
});

describe("Cluster Autoscaler", () => {
  const NAME = "eks-gpu-a1-0ac5f3d2-1b2c-4d5e-8f90-123456789abc";
  const aGroup = ({ name = NAME, target = 1, ready = 1, scaleUp, ...health } = {}) => ({
    name,
    health: {
      status: "Healthy",
      minSize: 0,
      maxSize: 5,
      cloudProviderTarget: target,
      nodeCounts: { registered: { ready } },
      ...health,
    },
    scaleUp,
  });
  const statusOf = (nodeGroups, time = "2026-01-01 11:59:55.558615784 +0000 UTC") => dump({ time, nodeGroups });
  const taints = [{ key: GPU, effect: "NoSchedule" }];
  const shared = { "eks.amazonaws.com/nodegroup": "gpu-a1", [NODE_LABEL.groupCapacityType]: "SPOT" };
  const member = (name) =>
    aNode(name, { ...shared, [NODE_LABEL.instanceType]: "g5.xlarge", "topology.kubernetes.io/zone": "a" }, { taints });
  const learnt = { labels: shared, taints, instanceTypes: ["g5.xlarge"], capacityTypes: ["spot"] };

  test("a group is learnt from its nodes, and remembered at zero", () => {
    const { pools } = nodeGroupsOf(statusOf([aGroup({ target: 3 })]), [member("a"), aNode("stranger")], [], NOW);
    const launching = [{ instanceType: "g5.xlarge", capacityType: "spot", count: 2 }];
    expect(pools).toEqual([
      {
        name: NAME,
        autoscaler: "ClusterAutoscaler",
        state: "Ready",
        limits: { nodes: 5 },
        headroom: { nodes: 2 },
        launching,
        ...learnt,
      },
    ]);
    expect(nodeGroupsOf(statusOf([aGroup({ target: 0, ready: 0 })]), [], pools, NOW).pools).toMatchObject([
      { headroom: { nodes: 5 }, ...learnt },
    ]);
    expect(nodeGroupsOf(statusOf([]), [], pools, NOW).pools).toEqual(pools);
  });

  test.each([
    {
      title: "a node that the status does not show yet is neither headroom nor launching",
      text: statusOf([aGroup({ target: 1, ready: 0 })]),
      nodes: [member("a"), member("b")],
      pools: [{ headroom: { nodes: 3 }, launching: undefined }],
    },
    {
      title: "eksctl's names are matched",
      text: statusOf([aGroup({ name: "eksctl-prod-nodegroup-ng-1-NodeGroup-M6YPOMZ" })]),
      nodes: [aNode("a", { "alpha.eksctl.io/nodegroup-name": "ng-1", [NODE_LABEL.instanceType]: "p5.48xlarge" })],
      pools: [{ instanceTypes: ["p5.48xlarge"], capacityTypes: ["on-demand"] }],
    },
    { title: "a group of a fixed size is left out", text: statusOf([aGroup({ minSize: 5 })]), pools: [] },
    {
      title: "an unhealthy group is not ready",
      text: statusOf([aGroup({ status: "Unhealthy" })]),
      pools: [{ state: "NotReady" }],
    },
    {
      title: "a stale status is not trusted",
      text: statusOf([aGroup()], "2026-01-01 12:30:00 +0100 CET"),
      pools: [{ state: "NotReady", problem: expect.stringContaining("11:30:00Z") }],
    },
    {
      title: "a group that is not understood harms only itself",
      text: statusOf([{ name: "odd" }, aGroup()]),
      pools: [{ state: "Unknown" }, { state: "Ready" }],
    },
    {
      title: "the old free text is unknown",
      text: "Cluster-autoscaler status at 2023-11-24 04:28:19 +0000 UTC:\nCluster-wide:",
      pools: [{ state: "Unknown" }],
    },
  ])("$title", ({ text, nodes = [], pools }) => {
    expect(nodeGroupsOf(text, nodes, [], NOW).pools).toMatchObject(pools);
  });

  test.each([
    ["placeholder-cannot-be-fulfilled", "AWS cannot provision any more instances for this node group", "StockOut"],
    [
      "placeholder-cannot-be-fulfilled",
      "You have requested more vCPU capacity than your current vCPU limit",
      "AccountQuota",
    ],
    ["timeout", "Scale-up timed out", "BrokenPool"],
  ])("a backoff for %s (%s) is %s", (errorCode, errorMessage, cause) => {
    const scaleUp = { status: "Backoff", backoffInfo: { errorCode, errorMessage } };
    expect(nodeGroupsOf(statusOf([aGroup({ scaleUp })]), [], [], NOW).backoffs).toMatchObject([{ pool: NAME, cause }]);
  });
});

describe("sizes", () => {
  const aws = stubAws();
  const MIB = 2 ** 20;
  const poolsWith = (...requirement) => survey([aNodePool("gpu", requiring(...requirement))]).pools;
  const A10G = poolsWith("karpenter.k8s.aws/instance-gpu-name", "In", "a10g");

  test.each([
    ["g5.xlarge", 3920, 14162, 1],
    ["p4d.24xlarge", 95690, 1082712, 8],
    ["p5.48xlarge", 191450, 1938410, 8],
  ])("%s offers what Karpenter's reference says", (name, cpu, mib, gpus) => {
    expect(SIZES.find((size) => size.name === name).allocatable).toMatchObject({ cpu, memory: mib * MIB, [GPU]: gpus });
  });

  test.each([
    [["karpenter.k8s.aws/instance-gpu-name", "In", "a10g"], "g5.12xlarge g5.xlarge"],
    [["eks.amazonaws.com/instance-gpu-count", "Gt", "4"], "p4d.24xlarge p5.48xlarge"],
    [["eks.amazonaws.com/instance-gpu-count", "DoesNotExist"], "m5.4xlarge m5.xlarge"],
    [["karpenter.k8s.aws/instance-generation", "Lte", "4"], "p4d.24xlarge"],
  ])("a pool with %j keeps %s", (requirement, names) => {
    expect(sizesFor(poolsWith(...requirement), [], [], SIZES).map(({ name }) => name)).toEqual(names.split(" "));
  });

  test("a node corrects the estimate for good, and one whose GPU is not reported yet takes none away", () => {
    const seen = sizesFor(A10G, [aNode("a", G5, { allocatable: { cpu: "3500m" } })], [], SIZES);
    for (const sizes of [seen, sizesFor(A10G, [], seen, SIZES)])
      expect(sizes.at(-1)).toMatchObject({ name: "g5.xlarge", allocatable: { cpu: 3500, [GPU]: 1 } });
  });

  const aPage = (items, next = "") =>
    `<?xml version="1.0"?>\n<DescribeInstanceTypesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">\n<instanceTypeSet>${items}</instanceTypeSet>${next}\n</DescribeInstanceTypesResponse>`;
  const TRN1 = `<item><instanceType>trn1.2xlarge</instanceType>
    <processorInfo><supportedArchitectures><item>i386</item><item>x86_64</item></supportedArchitectures></processorInfo>
    <vCpuInfo><defaultVCpus>8</defaultVCpus></vCpuInfo><memoryInfo><sizeInMiB>32768</sizeInMiB></memoryInfo>
    <neuronInfo><neuronDevices><item><count>1</count><name>Trainium</name><coreInfo><count>2</count></coreInfo></item></neuronDevices></neuronInfo></item>`;
  const keys = { accessKeyId: "own", secretAccessKey: "own-secret" };

  test("EC2 is read page by page, and a type that is not understood is passed over", async () => {
    aws.answer = ({ body }) => ({
      body: body.includes("NextToken=a%2Bb")
        ? aPage("")
        : aPage(`${TRN1}<item><instanceType>odd</instanceType></item>`, "<nextToken>a+b</nextToken>"),
    });
    expect(await describeInstanceTypes("us-west-2", keys)).toMatchObject([
      { neuronInfo: { neuronDevices: [{ count: 1, coreInfo: { count: 2 } }] } },
    ]);
    expect(aws.calls).toMatchObject(Array(2).fill({ operation: "DescribeInstanceTypes", signer: "own" }));
  });

  test("a refusal gives EC2's code and the right to add, and what is no region is not asked", async () => {
    aws.answer = () => xmlFault(403, "UnauthorizedOperation", "secret");
    await expect(describeInstanceTypes("us-west-2", keys)).rejects.toThrow(
      /\(UnauthorizedOperation\).*ec2:DescribeInstanceTypes\.$/,
    );
    await expect(describeInstanceTypes("east", keys)).rejects.toThrow("InvalidRegion");
    expect(aws.calls).toHaveLength(1);
  });

  test("a cold start asks EC2 only if the stored answer is old or for other pools, and is complete only if it answered", async () => {
    const coldLook = (stored, pools, { hours = 0, isOnEc2 = true } = {}) => {
      const manager = { cache: new Cache(), get: async () => stored && toNodeSlices("east", [], stored)[0] };
      return readSizes(
        { manager, now: () => NOW + hours * 3_600_000 },
        { name: "east" },
        { pools, nodes: [], isOnEc2 },
      );
    };
    aws.answer = () => ({ body: INSTANCE_TYPES_XML });
    expect(await coldLook(undefined, A10G, { isOnEc2: false })).toMatchObject({ known: [], isComplete: false });
    const first = await coldLook(undefined, A10G);
    expect(await coldLook(first, A10G, { hours: 23 })).toEqual(first);
    expect([first.isComplete, first.known.length, aws.calls.length]).toEqual([true, 2, 1]);

    aws.answer = () => xmlFault(503, "Unavailable", "");
    expect(await coldLook(first, A10G, { hours: 25 })).toEqual(first);
    expect(await coldLook(first, poolsWith("karpenter.k8s.aws/instance-cpu", "Gt", "2"))).toMatchObject({
      known: first.known,
      isComplete: false,
    });
    expect(aws.calls).toHaveLength(3);
  });
});
