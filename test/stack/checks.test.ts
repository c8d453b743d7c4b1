import { beforeEach, describe, expect, test } from "vitest";
import { checkRemove, repairManager } from "../../lib/tools/stack/account.ts";
import { checkDeploy } from "../../lib/tools/stack/before-deploy.ts";
import { fault, type Reply, stubAws, xmlFault } from "../aws/aws-stub.ts";

const aws = stubAws();
let warnings: string[];
const account = { clientOptions: {}, region: "eu-south-1", warn: (message: string) => warnings.push(message) };
beforeEach(() => {
  warnings = [];
});

const deployedWith = (given: object): Reply => ({
  body: `<DescribeStacksResponse><DescribeStacksResult><Stacks><member><Outputs><member>
    <OutputKey>BerthParameters</OutputKey><OutputValue>${JSON.stringify(given)}</OutputValue>
    </member></Outputs></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`,
});
const noStack = xmlFault(400, "ValidationError", "Stack with id berth-dev does not exist");
const notFound = fault(404, "ResourceNotFoundException");

function answer(replies: Record<string, Reply>) {
  aws.answer = ({ operation }) =>
    Object.entries(replies).find(([part]) => operation.includes(part))?.[1] ?? fault(400, "Unexpected");
}

describe("before a deploy", () => {
  const quota = (all: number, unreserved = all) => ({
    "account-settings": {
      body: { AccountLimit: { ConcurrentExecutions: all, UnreservedConcurrentExecutions: unreserved } },
    },
  });
  const cluster = (facts: object) => ({ clusters: { body: { cluster: facts } } });
  const reserving = (name: string) => ({
    Type: "",
    Properties: { FunctionName: name, ReservedConcurrentExecutions: 20 },
  });
  const isPrivate = cluster({ resourcesVpcConfig: { endpointPublicAccess: false } });
  const network = (resourcesVpcConfig: object) => cluster({ resourcesVpcConfig });
  const fenced = { endpointPublicAccess: true, publicAccessCidrs: ["203.0.113.0/24"] };
  const inVpc = { subnets: "subnet-0a1b2c3d" };
  const stored = (user: object) => {
    const kubeconfig = {
      clusters: [{ name: "c", cluster: { server: "https://127.0.0.1" } }],
      users: [{ name: "u", user }],
      contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
    };
    return { GetParameter: { body: { Parameter: { Value: JSON.stringify(kubeconfig) } } } };
  };
  const withToken = (claims: object) => {
    const parts = [{ alg: "RS256" }, claims, {}].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"));
    return { replies: stored({ token: parts.join(".") }), given: { manager: "ssm:a" } };
  };
  const inHours = (hours: number) => Math.floor(Date.now() / 1000) + hours * 3600;

  function deploy({ replies = {}, given = {}, force = false, resources = {} }) {
    answer({ DescribeStacks: noStack, concurrency: notFound, ...cluster({}), ...quota(1000), ...replies });
    const Outputs = { BerthParameters: { Value: JSON.stringify({ manager: "eks:main", ...given }) } };
    return checkDeploy(
      account,
      "berth-dev",
      { Resources: { a: reserving("a"), b: reserving("b"), ...resources }, Outputs },
      force,
    );
  }

  test.each([
    { title: "a first deploy" },
    { title: "the oldest manager, while it updates", replies: cluster({ version: "1.32", status: "UPDATING" }) },
    {
      title: "an open manager",
      replies: network({ publicAccessCidrs: ["203.0.113.0/24", "0.0.0.0/0"], controlPlaneEgressMode: "AWS_MANAGED" }),
    },
    {
      title: "a fenced manager by its private endpoint",
      replies: network({ ...fenced, endpointPrivateAccess: true }),
      given: inVpc,
    },
    { title: "a token that lasts", ...withToken({ sub: "berth" }) },
    { title: "just enough quota", replies: quota(140) },
    {
      title: "quota that it holds already",
      replies: { ...quota(140, 100), concurrency: { body: { ReservedConcurrentExecutions: 20 } } },
    },
    { title: "a private manager from a VPC", replies: isPrivate, given: { subnets: "subnet-0a1b2c3d" } },
    {
      title: "a harmless change",
      replies: { DescribeStacks: deployedWith({ manager: "eks:main", retired: "x", gitops: "true" }) },
    },
    { title: "a late install", replies: { DescribeStacks: deployedWith({ manager: "eks:main", install: "false" }) } },
    { title: "a forced move", replies: { DescribeStacks: deployedWith({ manager: "eks:old" }) }, force: true },
  ])("allows $title", async (scene) => {
    await deploy(scene);
    expect(warnings).toEqual([]);
  });

  test.each([
    {
      replies: quota(10),
      message: /concurrency: 2 functions would reserve 40 .* spare 0 of its 10.*reserveConcurrency=false/,
    },
    { replies: quota(139), message: /concurrency: .* can spare 39/ },
    { replies: { clusters: notFound }, message: /manager: Could not describe the EKS cluster main/ },
    {
      replies: cluster({ accessConfig: { authenticationMode: "CONFIG_MAP" } }),
      message: /manager: main takes no access entries/,
    },
    { replies: isPrivate, message: /manager: main has only a private endpoint/ },
    {
      replies: cluster({ version: "1.31" }),
      force: true,
      message: /manager: .* runs Kubernetes 1.31, and Berth needs/,
    },
    { replies: cluster({ status: "CREATING" }), message: /manager: main is CREATING/ },
    { replies: network(fenced), message: /admits only 203.0.113.0\/24 .* no fixed address.*NAT gateway.*force=true/ },
    { replies: network({ ...fenced, endpointPrivateAccess: true }), message: /no fixed address.*in the cluster's VPC/ },
    { replies: network({ controlPlaneEgressMode: "CUSTOMER_ISOLATED" }), message: /egress mode CUSTOMER_ISOLATED/ },
    { replies: { ...isPrivate, ...quota(10) }, message: /private endpoint.*\nWrong parameter concurrency/ },
    { ...withToken({ exp: inHours(1) }), message: /manager: The kubeconfig's token expires at/ },
    {
      replies: stored({ exec: { command: "aws" } }),
      given: { manager: "ssm:a" },
      message: /manager: The kubeconfig sets exec/,
    },
    { given: { manager: undefined }, message: /built without the parameter manager/ },
    {
      replies: { ...stored({ token: "t" }), GetSecretValue: fault(400, "ResourceNotFoundException") },
      given: { manager: "ssm:a", installer: "secretsmanager:b" },
      message: /installer: Could not read the secret b/,
    },
    {
      replies: { DescribeStacks: deployedWith({ manager: "eks:old" }) },
      message: /manager: .* with eks:old, and this deploy has eks:main/,
    },
    {
      replies: { DescribeStacks: deployedWith({ manager: "eks:main", origin: "east" }) },
      message: /origin: .* with east/,
    },
    {
      replies: { DescribeStacks: deployedWith({ manager: "eks:main" }) },
      given: { install: "false" },
      message: /install: .* takes Berth off/,
    },
  ])("refuses with $message", async ({ message, ...scene }) => {
    await expect(deploy(scene)).rejects.toThrow(message);
  });

  test.each([
    { replies: cluster({ version: "1.99" }), message: /has been tested with/ },
    { replies: network(fenced), force: true, message: /no fixed address/ },
    { replies: network(fenced), given: inVpc, message: /NAT gateway must be among those/ },
    {
      replies: network({ controlPlaneEgressMode: "CUSTOMER_ROUTED", subnetIds: ["subnet-1", "subnet-2"] }),
      message: /CUSTOMER_ROUTED.*subnet-1, subnet-2\) need a route/,
    },
    { ...withToken({ exp: inHours(1000) }), message: /token expires at/ },
    { given: { requestsPerSecond: "2501" }, message: /2500 requests a second in eu-south-1/ },
  ])("goes on, with the warning $message", async ({ message, ...scene }) => {
    await deploy(scene);
    expect(warnings).toEqual([expect.stringMatching(message)]);
  });

  test("gives the manager's address to each function that has room for it, but not to the installer", async () => {
    // As long as the two CAs of a rotation.
    const ca = btoa("c".repeat(2 * 1107));
    const environments = [{ ROLE: { Ref: "Role" } }, { BERTH_INSTALLER_ROLE: "role" }, { FULL: "x".repeat(2000) }];
    const resources = environments.map((Variables) => ({ Properties: { Environment: { Variables } } }));
    const replies = cluster({ endpoint: "https://main", certificateAuthority: { data: ca } });
    await deploy({ replies, resources });
    expect(resources.map(({ Properties }) => Properties.Environment.Variables)).toEqual([
      { ROLE: { Ref: "Role" }, BERTH_MANAGER_SERVER: "https://main", BERTH_MANAGER_CA: ca },
      ...environments.slice(1),
    ]);
  });

  test("only warns of what the deployer may not read", async () => {
    await deploy({ replies: { clusters: fault(403, "AccessDeniedException") } });
    expect(warnings).toEqual([expect.stringMatching(/^Could not check manager: .*AccessDeniedException/)]);
  });
});

test.each([
  [{}, { body: {} }, 1, []],
  [{}, fault(403, "AccessDeniedException"), 1, [expect.stringContaining("its manager could not be checked")]],
  [{ install: "false" }, { body: {} }, 0, []],
])("after a deploy with %j, the installer is asked to deploy, and answers %j", async (given, reply, times, warned) => {
  answer({ DescribeStacks: deployedWith(given), invocations: reply });
  await repairManager(account, "berth-dev", "installer");
  const asked = aws.calls.filter(({ operation }) => operation.includes("/functions/installer/invocations"));
  expect(asked.map(({ body }) => body)).toEqual(Array(times).fill('{"action":"deploy"}'));
  expect(warnings).toEqual(warned);
});

describe("before a removal", () => {
  const busy = { body: { allowed: false, message: "2 jobs are dispatched." } };
  const crashed = { headers: { "x-amz-function-error": "Unhandled" }, body: { errorMessage: "manager: no answer" } };
  const asked = () => aws.calls.filter(({ operation }) => operation.includes("/functions/installer/invocations"));

  function remove(invocations: Reply, { force = false, stack = deployedWith({ manager: "eks:main" }) } = {}) {
    answer({ DescribeStacks: stack, invocations });
    return checkRemove(account, "berth-dev", "installer", force);
  }

  test.each([{ body: { allowed: true, message: "" } }, notFound])("goes on after %j", async (reply) => {
    await remove(reply);
    expect(asked().map(({ body }) => body)).toEqual(['{"action":"check-remove"}']);
  });

  test.each([
    [busy, /2 jobs are dispatched.\nNothing was removed.*force=true/],
    [crashed, /Could not learn whether jobs are dispatched: manager: no answer/],
    [{ body: null }, /Could not learn whether/],
  ])("stops after %j", async (reply, message) => {
    await expect(remove(reply)).rejects.toThrow(message);
  });

  test.each([busy, crashed])("when forced, tells the function and warns of %j", async (reply) => {
    await remove(reply, { force: true });
    expect(asked().map(({ body }) => body)).toEqual(['{"action":"check-remove","force":true}']);
    expect(warnings).toHaveLength(1);
  });

  test.each([noStack, deployedWith({ install: "false" })])(
    "asks nothing of a stack that installed nothing",
    async (stack) => {
      await remove(busy, { stack });
      expect(asked()).toEqual([]);
    },
  );
});
