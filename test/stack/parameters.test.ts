import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parameterSchema } from "../../lib/model/api/parameters.ts";
import { PACKAGE_ROOT } from "../../lib/tools/sandbox/places.ts";
import { completeFunction, completeTemplate } from "../../lib/tools/stack/complete.ts";
import { describeStack } from "../../lib/tools/stack/stack.ts";
import { givenParameters, stackValues } from "../../lib/tools/stack/values.ts";

const functions = [
  { key: "admit", name: "berth-dev-admit", may: ["clusters"] },
  { key: "deploy-crds", name: "berth-dev-deploy-crds", may: ["clusters", "install"] },
  { key: "notify", name: "berth-dev-notify", may: ["read", "publish"] },
] as const;

function built(given: Record<string, string>) {
  const stack = describeStack("berth-dev", given, functions);
  const template = { Resources: {}, Outputs: {} };
  completeTemplate(stack, template, "hash");
  const [admit, installer] = functions.map((each) => {
    const definition = { name: each.name, reservedConcurrency: 20 };
    completeFunction(stack, each, definition);
    return definition;
  });
  return JSON.parse(JSON.stringify({ ...template.Resources, admit, installer }));
}

test.each([
  [{ manger: "eks:main" }, "Unknown parameter manger"],
  [{ manager: "main" }, "manager: must be eks:NAME"],
  [{ manager: "ssm:/berth/*" }, "manager: must be eks:NAME"],
  [{ manager: "eks:arn:aws:eks:us-east-1:111122223333:cluster/main" }, "not an ARN"],
  [{ manager: "file:manager.kubeconfig" }, "manager: a function cannot read a file"],
  [{ manager: "eks:main", installer: "ssm:admin" }, "installer: it and manager must both be kubeconfigs"],
  [{ subnets: "subnet-0a1b2c3d" }, "securityGroups: must be given with subnets"],
  [{ securityGroups: "sg-0a1b2c3d" }, "subnets: must be given with securityGroups"],
  [{ subnets: "subnet-0a1b2c3d,vpc-0a1b2c3d", securityGroups: "sg-0a1b2c3d" }, "subnets: must be a list"],
  [{ workerRoles: "*" }, "workerRoles: must be a list"],
  [{ logRetentionDays: "10" }, "logRetentionDays: must be one of 1, 3"],
  [{ concurrency: "0" }, "concurrency: must be a whole number"],
  [{ gitops: "yes" }, "gitops: must be true or false"],
  [{ alarms: "false", alarmTopic: "arn:aws:sns:us-east-1:111122223333:pager" }, "alarmTopic: nothing would notify it"],
])("refuses %j", (given, message) => {
  expect(() => built(given)).toThrow(message);
});

test("refuses a stage too long for the names of its roles", () => {
  expect(() => describeStack(`berth-${"x".repeat(34)}`, {}, functions)).toThrow("Use a shorter stage");
});

test("a flag outranks the stage's value, and that the default", () => {
  const section = { default: { a: 1, b: true, c: "x" }, prod: { b: ["p", "q"], c: "y" }, dev: { a: 2 } };
  expect(givenParameters(section, "prod", ["c=z=z"])).toEqual({ a: "1", b: "p,q", c: "z=z" });
  expect(() => givenParameters(undefined, "dev", ["gitops"])).toThrow("gitops: write --param NAME=VALUE");
});

test("only the installer administers an EKS manager, and not under GitOps", () => {
  const { RuntimeAccess, InstallerAccess, InstallerRole } = built({ manager: "eks:main" });
  expect(RuntimeAccess.Properties).toEqual({
    ClusterName: "main",
    PrincipalArn: { "Fn::GetAtt": ["RuntimeRole", "Arn"] },
    KubernetesGroups: ["berth:runtime"],
  });
  expect(JSON.stringify(InstallerAccess.Properties.AccessPolicies)).toContain("AmazonEKSClusterAdminPolicy");
  expect(InstallerRole.Properties.AssumeRolePolicyDocument.Statement[0].Principal).toEqual({
    AWS: [{ "Fn::GetAtt": ["DeployCrdsFunctionRole", "Arn"] }],
  });
  const underGitops = built({ manager: "eks:main", gitops: "true" }).InstallerAccess.Properties;
  expect([underGitops.KubernetesGroups, underGitops.AccessPolicies]).toEqual([["berth:installer"], undefined]);
});

const installerPolicies = (stack) => Object.keys(stack).filter((id) => stack[id].Type === "AWS::IAM::RolePolicy");

test("another manager replaces the installer's policy, so that the old one lasts until the update ends", () => {
  const [before, after] = ["eks:old", "eks:new"].map((manager) => built({ manager }));
  const [[old], [next]] = [before, after].map(installerPolicies);
  expect(next).not.toBe(old);
  expect(after[next].Properties.PolicyName).not.toBe(before[old].Properties.PolicyName);
  expect(after.Prepare.DependsOn).toContain(next);
  expect(after.Install.Properties.Manager).toBe("eks:new");
});

test("a webhook is itself on an EKS manager, in the group that only reads", () => {
  expect(built({ manager: "eks:main" }).NotifyAccess.Properties).toEqual({
    ClusterName: "main",
    PrincipalArn: { "Fn::GetAtt": ["NotifyFunctionRole", "Arn"] },
    KubernetesGroups: ["berth:webhooks"],
  });
});

test("keeps the role that workers know under its ID and name, since a new one would not be trusted", () => {
  expect(built({}).RuntimeRole.Properties.RoleName).toEqual({ "Fn::Sub": `berth-dev-\${AWS::Region}-runtime` });
});

test.each([
  ["500", "eu-south-1", 1000],
  ["2000", "eu-south-1", 1250],
  ["2000", "us-east-1", 4000],
  ["9000", "us-east-1", 5000],
])("%s requests a second in %s may burst to %d", (requestsPerSecond, region, burst) => {
  expect(stackValues({ requestsPerSecond }, region).requestBurst).toBe(burst);
});

test("only deploy-crds learns of the installer's kubeconfig, and only it may read it", () => {
  const stack = built({ manager: "ssm:/berth/runtime", installer: "secretsmanager:admin" });
  const readable = (role) => [...new Set(JSON.stringify(role).match(/(parameter\/|secret:)[^"]+/g))];
  expect(readable(stack.AdmitFunctionRole)).toEqual(["parameter/berth/runtime"]);
  expect(readable(stack.DeployCrdsFunctionRole)).toEqual([]);
  const [policy] = installerPolicies(stack);
  expect(stack[policy].Properties.RoleName).toEqual({ Ref: "DeployCrdsFunctionRole" });
  expect(readable(stack[policy])).toEqual(["secret:admin-??????"]);
  expect(stack.installer.environment.BERTH_PARAMETERS).toBe('{"manager":"secretsmanager:admin"}');
  expect(stack.admit.environment.BERTH_PARAMETERS).toBeUndefined();
  expect(stack.InstallerRole).toBeUndefined();
});

test("the runtime role assumes only the workers' roles that are listed", () => {
  const roles = ["arn:aws:iam::444455556666:role/a", "arn:aws:iam::*:role/b"];
  const assumes = (given) =>
    built(given).RuntimeRole.Properties.Policies[0].PolicyDocument.Statement.filter(
      ({ Action }) => !["eks:DescribeCluster", "ec2:DescribeInstanceTypes"].includes(Action),
    );
  expect(assumes({})).toEqual([]);
  expect(assumes({ workerRoles: roles.join() })).toEqual([
    { Effect: "Allow", Action: "sts:AssumeRole", Resource: roles },
  ]);
});

test("has seven alarms and no dashboard unless told otherwise", () => {
  const optional = (given) => Object.keys(built(given)).filter((id) => /Alarm$|Filter$|^Dashboard$|^Install$/.test(id));
  const alarms = ["AllWorkersLostAlarm", "SweepFailingAlarm", "WebhooksFailingAlarm", "DeadLettersAlarm"];
  expect(optional({})).toEqual([
    ...alarms,
    "FunctionsThrottledAlarm",
    "RequestsThrottledAlarm",
    "RunawayAlarm",
    "ThrottledRequestsFilter",
    "Install",
  ]);
  expect(built({ runawayEvents: "40000" }).RunawayAlarm.Properties.Threshold).toBe(40_000);
  expect(optional({ alarms: "false", dashboard: "true", install: "false" })).toEqual(["Dashboard"]);
});

test("reserves concurrency unless told otherwise", () => {
  expect(built({}).admit.reservedConcurrency).toBe(20);
  expect(built({ reserveConcurrency: "false" }).admit.reservedConcurrency).toBeUndefined();
});

test("docs/deploy.md lists the parameters as the schema has them (vitest -u rewrites the table)", async () => {
  const rows = Object.entries(parameterSchema.shape).map(([name, { def, description }]) => {
    const standard = "defaultValue" in def ? `\`${def.defaultValue}\`` : "";
    return `| \`${name}\` | ${standard} | ${description} |\n`;
  });
  const file = join(PACKAGE_ROOT, "docs/deploy.md");
  const [before, after] = readFileSync(file, "utf8").split(/(?<=\| Parameter \| Default .*\n.*\n)(?:\|.*\n)+/);
  await expect(before + rows.join("") + after).toMatchFileSnapshot(file);
});
