import { type Place, parsePlace } from "../../model/api/manager-place.ts";
import { shortHash } from "../../model/api/meta.ts";
import type { Stack, StackFunction } from "./stack.ts";
import {
  allow,
  arnOf,
  ownArn,
  policy,
  pseudo,
  type Resources,
  ref,
  role,
  type Statement,
  sub,
  type TemplateResource,
} from "./template.ts";

/** The two identities that functions assume to reach EKS clusters. Each is in the Kubernetes group `berth:<name>`. */
type ClusterRole = "runtime" | "installer";

const pascalCase = (text: string) => text.replace(/(?:^|-)(.)/g, (_, letter: string) => letter.toUpperCase());

export const functionRoleId = ({ key }: StackFunction) => `${pascalCase(key)}FunctionRole`;
export const clusterRoleId = (name: ClusterRole) => `${pascalCase(name)}Role`;

// Known before the first deploy, so that other accounts can be prepared. IAM is global, so it holds the region.
const roleName = (stack: Stack, name: ClusterRole) => `${stack.name}-${pseudo("Region")}-${name}`;

/** Spelt out, not referred to: the role names the functions' roles, and CloudFormation allows no cycle. */
const clusterRoleArn = (stack: Stack, name: ClusterRole) => ownArn("iam", `role/${roleName(stack, name)}`);

/** The installer has the runtime role too, since that is the one that workers know. */
export function clusterRolesOf({ manager }: Stack, { may }: StackFunction): ClusterRole[] {
  if (!may.includes("clusters")) return [];
  return may.includes("install") && manager?.kind === "eks" ? ["runtime", "installer"] : ["runtime"];
}

function assumedRole(stack: Stack, name: ClusterRole, statements: readonly Statement[] = []): TemplateResource {
  const users = stack.functions.filter((each) => clusterRolesOf(stack, each).includes(name));
  const trusted = { AWS: users.map((each) => arnOf(functionRoleId(each))) };
  return role(trusted, statements, sub(roleName(stack, name)));
}

/** No narrower policy of EKS may create CRDs and ClusterRoles, and before the first install no RBAC names the group. */
const CLUSTER_ADMIN = {
  PolicyArn: sub(`arn:${pseudo("Partition")}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy`),
  AccessScope: { Type: "cluster" },
};

function accessEntry(ClusterName: string, roleId: string, group: string, AccessPolicies?: object[]): TemplateResource {
  return {
    Type: "AWS::EKS::AccessEntry",
    Properties: { ClusterName, PrincipalArn: arnOf(roleId), KubernetesGroups: [`berth:${group}`], AccessPolicies },
  };
}

const accessEntryId = ({ key }: StackFunction) => `${pascalCase(key)}Access`;

/** For a worker's CA after a rotation. Workers are registered after the deploy, in any region. */
const DESCRIBE_WORKERS = allow(
  "eks:DescribeCluster",
  sub(`arn:${pseudo("Partition")}:eks:*:${pseudo("AccountId")}:cluster/*`),
);

/** For the sizes of node that Karpenter may launch. The action takes no narrower resource. */
const DESCRIBE_SIZES = allow("ec2:DescribeInstanceTypes", "*");

export function clusterRoles(stack: Stack): Resources {
  const { manager, parameters, functions } = stack;
  const { workerRoles, gitops } = parameters;
  const [runtime, installer] = [clusterRoleId("runtime"), clusterRoleId("installer")];
  const reachWorkers = [
    DESCRIBE_WORKERS,
    DESCRIBE_SIZES,
    ...(workerRoles ? [allow("sts:AssumeRole", workerRoles)] : []),
  ];
  const always = { [runtime]: assumedRole(stack, "runtime", reachWorkers) };
  if (manager?.kind !== "eks") return always;
  const readers = functions.filter(({ may }) => may.includes("read"));
  return {
    ...always,
    [installer]: assumedRole(stack, "installer"),
    RuntimeAccess: accessEntry(manager.name, runtime, "runtime"),
    InstallerAccess: accessEntry(manager.name, installer, "installer", gitops ? undefined : [CLUSTER_ADMIN]),
    ...Object.fromEntries(
      readers.map((each) => [accessEntryId(each), accessEntry(manager.name, functionRoleId(each), "webhooks")]),
    ),
  };
}

const NETWORK_ACTIONS = [
  "ec2:CreateNetworkInterface",
  "ec2:DescribeNetworkInterfaces",
  "ec2:DescribeSubnets",
  "ec2:DeleteNetworkInterface",
  "ec2:AssignPrivateIpAddresses",
  "ec2:UnassignPrivateIpAddresses",
];

/** Lambda needs these on every resource to attach a function to a VPC. The function's own code is denied them. */
function joinVpc({ name }: StackFunction): Statement[] {
  const byItsCode = { ArnEquals: { "lambda:SourceFunctionArn": ownArn("lambda", `function:${name}`) } };
  return [allow(NETWORK_ACTIONS, "*"), { ...allow(NETWORK_ACTIONS, "*"), Effect: "Deny", Condition: byItsCode }];
}

/** Any key may be the one that encrypts the value, but it may be used only for that value and through its service. */
function readEncrypted(service: string, action: string, arn: object, contextKey: string): Statement[] {
  const conditions = {
    StringLike: {
      "kms:ViaService": sub(`${service}.${pseudo("Region")}.*`),
      [`kms:EncryptionContext:${contextKey}`]: arn,
    },
  };
  return [allow(`${service}:${action}`, arn), { ...allow("kms:Decrypt", "*"), Condition: conditions }];
}

function findManager({ kind, name }: Place): Statement[] {
  if (kind === "eks") return [allow("eks:DescribeCluster", ownArn("eks", `cluster/${name}`))];
  if (kind === "ssm") {
    return readEncrypted(kind, "GetParameter", ownArn(kind, `parameter/${name.replace(/^\//, "")}`), "PARAMETER_ARN");
  }
  // Secrets Manager ends an ARN with six random characters.
  return readEncrypted(kind, "GetSecretValue", ownArn(kind, `secret:${name}-??????`), "SecretARN");
}

/** Where this function finds the manager. */
export function managerFor({ parameters }: Stack, { may }: StackFunction): string | undefined {
  return may.includes("install") ? (parameters.installer ?? parameters.manager) : parameters.manager;
}

const reachesManager = ({ may }: StackFunction): boolean => may.includes("read") || may.includes("clusters");

export const joinsVpc = ({ parameters }: Stack, each: StackFunction): boolean =>
  parameters.subnets !== undefined && reachesManager(each);

function statementsOf(stack: Stack, each: StackFunction): Statement[] {
  const manager = reachesManager(each) && !each.may.includes("install") && managerFor(stack, each);
  return [
    allow(["logs:CreateLogStream", "logs:PutLogEvents"], ownArn("logs", `log-group:/aws/lambda/${each.name}:*`)),
    ...(each.may.includes("publish") ? [allow("events:PutEvents", arnOf("Bus"))] : []),
    ...(each.may.includes("query") ? [allow(["dynamodb:Query", "dynamodb:BatchGetItem"], arnOf("History"))] : []),
    ...(each.may.includes("record") ? [allow(["dynamodb:PutItem", "dynamodb:BatchWriteItem"], arnOf("History"))] : []),
    ...(manager ? findManager(parsePlace(manager)) : []),
    ...clusterRolesOf(stack, each).map((name) => allow("sts:AssumeRole", clusterRoleArn(stack, name))),
    ...(joinsVpc(stack, each) ? joinVpc(each) : []),
  ];
}

export function functionRoles(stack: Stack): Resources {
  const lambda = { Service: "lambda.amazonaws.com" };
  return Object.fromEntries(
    stack.functions.map((each) => [functionRoleId(each), role(lambda, statementsOf(stack, each))]),
  );
}

/**
 * How `deploy-crds` finds the manager. Another place makes this another resource, so CloudFormation keeps the old one
 * until the end of the update, and Berth can still be taken off the old manager.
 */
export function installerPolicy(stack: Stack): Resources {
  const installer = stack.functions.find(({ may }) => may.includes("install"));
  const place = installer && managerFor(stack, installer);
  if (!place) return {};
  const name = `FindManager${shortHash(place, 8)}`;
  const document = policy(findManager(parsePlace(place)));
  const properties = { RoleName: ref(functionRoleId(installer)), PolicyName: name, PolicyDocument: document };
  return { [name]: { Type: "AWS::IAM::RolePolicy", Properties: properties } };
}
