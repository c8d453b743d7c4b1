import { type Place, parsePlace } from "../../model/api/manager-place.ts";
import { shortHash } from "../../model/api/meta.ts";
import { clusterRoleArn, clusterRolesOf, functionRoleId } from "./cluster-roles.ts";
import { allow, policy, role, type Statement } from "./iam.ts";
import { reachesManager, type Stack, type StackFunction } from "./stack.ts";
import { arnOf, ownArn, pseudo, type Resources, ref, sub } from "./template.ts";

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

export const joinsVpc = ({ parameters }: Stack, each: StackFunction): boolean =>
  parameters.subnets !== undefined && reachesManager(each);

function statementsOf(stack: Stack, each: StackFunction): Statement[] {
  const manager = reachesManager(each) && !each.may.includes("install") && managerFor(stack, each);
  return [
    allow(["logs:CreateLogStream", "logs:PutLogEvents"], ownArn("logs", `log-group:/aws/lambda/${each.name}:*`)),
    ...(each.may.includes("publish") ? [allow("events:PutEvents", arnOf("Bus"))] : []),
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
