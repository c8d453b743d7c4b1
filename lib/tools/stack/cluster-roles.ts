import { allow, role, type Statement } from "./iam.ts";
import type { Stack, StackFunction } from "./stack.ts";
import { arnOf, ownArn, pseudo, type Resources, sub, type TemplateResource } from "./template.ts";

/** The two identities that functions assume to reach EKS clusters. Each is in the Kubernetes group `berth:<name>`. */
export type ClusterRole = "runtime" | "installer";

const pascalCase = (text: string) => text.replace(/(?:^|-)(.)/g, (_, letter: string) => letter.toUpperCase());

export const functionRoleId = ({ key }: StackFunction) => `${pascalCase(key)}FunctionRole`;
export const clusterRoleId = (name: ClusterRole) => `${pascalCase(name)}Role`;

// Known before the first deploy, so that other accounts can be prepared. IAM is global, so it holds the region.
const roleName = (stack: Stack, name: ClusterRole) => `${stack.name}-${pseudo("Region")}-${name}`;

/** Spelt out, not referred to: the role names the functions' roles, and CloudFormation allows no cycle. */
export const clusterRoleArn = (stack: Stack, name: ClusterRole) => ownArn("iam", `role/${roleName(stack, name)}`);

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

function accessEntry(
  clusterName: string,
  roleId: string,
  group: string,
  policies?: readonly object[],
): TemplateResource {
  return {
    Type: "AWS::EKS::AccessEntry",
    Properties: {
      ClusterName: clusterName,
      PrincipalArn: arnOf(roleId),
      KubernetesGroups: [`berth:${group}`],
      AccessPolicies: policies,
    },
  };
}

const accessEntryId = ({ key }: StackFunction) => `${pascalCase(key)}Access`;

/** For a worker's CA after a rotation. Workers are registered after the deploy, in any region. */
const DESCRIBE_WORKERS = allow(
  "eks:DescribeCluster",
  sub(`arn:${pseudo("Partition")}:eks:*:${pseudo("AccountId")}:cluster/*`),
);

export function clusterRoles(stack: Stack): Resources {
  const { manager, parameters, functions } = stack;
  const { workerRoles, gitops } = parameters;
  const [runtime, installer] = [clusterRoleId("runtime"), clusterRoleId("installer")];
  const reachWorkers = [DESCRIBE_WORKERS, ...(workerRoles ? [allow("sts:AssumeRole", workerRoles)] : [])];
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
