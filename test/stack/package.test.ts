import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { PACKAGE_ROOT } from "../../lib/local/places.ts";
import { functionNames } from "../../lib/stack/bundle.ts";
import { ROUTES } from "../../lib/webhooks/routes.ts";
import { stubAws } from "../aws/aws-stub.ts";

const aws = stubAws();
const directory = mkdtempSync(join(tmpdir(), "berth-package-"));
const read = (file: string) => readFileSync(join(directory, file), "utf8");
const serverless = (...words: string[]) =>
  promisify(execFile)(process.execPath, [join(PACKAGE_ROOT, "node_modules/.bin/serverless"), ...words], {
    cwd: directory,
  });

let resources;
let callsWhilePackaging;
const idsOfType = (type: string) => Object.keys(resources).filter((id) => resources[id].Type === type);
const ofType = (type: string) => idsOfType(type).map((id) => resources[id].Properties);
const keyOf = (lambda) => lambda.FunctionName.replace("berth-dev-", "");
const functionsThat = (holds) => ofType("AWS::Lambda::Function").filter(holds).map(keyOf).sort();
const target = (reference) => resources[reference["Fn::GetAtt"][0]].Properties;
const mayDo = (action: string) => functionsThat(({ Role }) => JSON.stringify(target(Role).Policies).includes(action));

beforeAll(async () => {
  const params =
    "params:\n  default: { gcInterval: 2m, dashboard: true }\n  dev: { manager: 'eks:main', gcInterval: 3m }\n";
  writeFileSync(join(directory, "serverless.yml"), params + readFileSync(join(PACKAGE_ROOT, "serverless.yml"), "utf8"));
  symlinkSync(join(PACKAGE_ROOT, "lib"), join(directory, "lib"));
  await serverless("package", "--param", "subnets=subnet-0a1b2c3d", "--param", "securityGroups=sg-0a1b2c3d");
  callsWhilePackaging = aws.calls;
  resources = JSON.parse(read(".serverless/cloudformation-template-update-stack.json")).Resources;
}, 120_000);
afterAll(() => rmSync(directory, { recursive: true }));

test("packages every function without calling AWS", async () => {
  expect(functionsThat(() => true)).toEqual((await functionNames(PACKAGE_ROOT)).sort());
  expect(callsWhilePackaging).toEqual([]);
});

test("routes each webhook and the request for logs to its function, and nothing else", () => {
  const routed = ofType("AWS::ApiGatewayV2::Route").map(({ RouteKey, Target }) => {
    const integration = resources[Target["Fn::Join"][1][1].Ref].Properties;
    return `${RouteKey} ${keyOf(target(integration.IntegrationUri))}`;
  });
  const registered = Object.values(ROUTES).map((route) => `POST ${route.path} ${route.function}`);
  expect(routed.sort()).toEqual([...registered, "POST /logs logs"].sort());
});

test("tells functions only the parameters that they need", () => {
  const told = ofType("AWS::Lambda::Function").map(({ Environment }) => Environment.Variables.BERTH_PARAMETERS);
  expect(new Set(told)).toEqual(new Set(['{"manager":"eks:main","gcInterval":"3m"}']));
  expect(resources.CollectDashgarbageEventsRuleSchedule1.Properties.ScheduleExpression).toBe("rate(3 minutes)");
});

test("gives each function a role of its own, with no more than it needs", () => {
  const roles = ofType("AWS::Lambda::Function").map(({ Role }) => target(Role));
  expect(new Set(roles).size).toBe(roles.length);
  const onEvents = ["admit", "dispatch", "reconcile-cluster", "reconcile-job", "reconcile-queue"];
  expect(mayDo("events:PutEvents")).toEqual([...onEvents, "collect-garbage", "deploy-crds", "notify", "sweep"].sort());
  expect(mayDo("sqs:SendMessage")).toEqual(onEvents);
  expect(mayDo("-installer")).toEqual(["deploy-crds"]);
  expect(functionsThat(({ Environment }) => Environment.Variables.BERTH_INSTALLER_ROLE)).toEqual(["deploy-crds"]);

  const reachClusters = functionsThat((lambda) => !["mutate-queue", "mutate-spelling"].includes(keyOf(lambda)));
  for (const action of ["sts:AssumeRole", "eks:DescribeCluster", "ec2:"]) expect(mayDo(action)).toEqual(reachClusters);
  expect(functionsThat(({ VpcConfig }) => VpcConfig)).toEqual(reachClusters);
});

test("keeps what a rule cannot deliver, and what its function fails on", () => {
  const deadLetters = { "Fn::GetAtt": ["DeadLetters", "Arn"] };
  const targets = ofType("AWS::Events::Rule").flatMap((rule) => rule.Targets.filter((each) => each.DeadLetterConfig));
  expect(targets.map((each) => each.DeadLetterConfig.Arn)).toEqual(Array(5).fill(deadLetters));
  const kept = ofType("AWS::Lambda::EventInvokeConfig").filter((each) => each.DestinationConfig.OnFailure);
  expect(kept.map((each) => each.FunctionName.Ref)).toEqual(targets.map((each) => each.Arn["Fn::GetAtt"][0]));
  const toBus = { OnFailure: { Destination: { "Fn::GetAtt": ["Bus", "Arn"] } } };
  expect(kept).toMatchObject(Array(5).fill({ MaximumEventAgeInSeconds: 300, DestinationConfig: toBus }));
  // An event that only expired has no function error.
  expect(resources.FailedInvocations.Properties).toMatchObject({
    EventPattern: { source: ["lambda"], detail: { responseContext: { functionError: [{ exists: true }] } } },
    Targets: [{ Arn: deadLetters }],
  });
});

test("throttles the API, lets logs expire, and never logs a path", () => {
  const { DefaultRouteSettings, AccessLogSettings } = resources.HttpApiStage.Properties;
  expect(DefaultRouteSettings).toEqual({ ThrottlingRateLimit: 500, ThrottlingBurstLimit: 1000 });
  expect(new Set(ofType("AWS::Logs::LogGroup").map((group) => group.RetentionInDays))).toEqual(new Set([14]));
  expect(Object.values(JSON.parse(AccessLogSettings.Format))).toContain("$context.routeKey");
  expect(AccessLogSettings.Format).not.toMatch(/path/i);
});

test("installs after all that webhooks need, and again when the installer's code changes", () => {
  const needed = ["ApiGatewayV2::Route", "ApiGatewayV2::Stage", "Lambda::Permission", "EKS::AccessEntry"];
  expect(resources.Install.DependsOn).toEqual(
    expect.arrayContaining(needed.flatMap((type) => idsOfType(`AWS::${type}`))),
  );
  expect(keyOf(target(resources.Install.Properties.ServiceToken))).toBe("deploy-crds");
  const hash = createHash("sha256").update(read("dist/functions/deploy-crds/index.mjs")).digest("hex");
  expect(resources.Install.Properties.BundleHash).toBe(hash);
});

test.each([
  [["--stage", "bare"], "Set the parameter manager"],
  [["--param", "gcInterval=90s"], "Wrong parameter gcInterval: must be 0 or whole minutes"],
])("deploy %j fails before it touches the stack", async (words, message) => {
  const { stdout } = await serverless("deploy", ...words).catch((failure) => failure);
  expect(stdout.split(message)).toHaveLength(2);
  expect(aws.calls.filter(({ operation }) => operation !== "GetCallerIdentity")).toEqual([]);
});

test("invoke local builds a function and runs it on a sample", async () => {
  const sample = join(PACKAGE_ROOT, "events/mutate-queue.json");
  rmSync(join(directory, "dist/functions/mutate-queue"), { recursive: true });
  const { statusCode, body } = JSON.parse(
    (await serverless("invoke", "local", "-f", "mutate-queue", "-p", sample)).stdout,
  );
  expect([statusCode, JSON.parse(body).response.allowed]).toEqual([200, true]);
});
