import type { Cluster, VpcConfigResponse } from "@aws-sdk/client-eks";
import { GetAccountSettingsCommand, GetFunctionConcurrencyCommand, LambdaClient } from "@aws-sdk/client-lambda";
import * as z from "zod";
import { AwsError } from "../../clients/aws/services/calls.ts";
import { describeCluster } from "../../clients/aws/services/eks.ts";
import { readSecret } from "../../clients/aws/services/secrets-manager.ts";
import { readParameter } from "../../clients/aws/services/ssm.ts";
import { KubeconfigError, parseUntrustedKubeconfig } from "../../clients/kube/kubeconfig.ts";
import { versionProblem } from "../../model/api/kubernetes-version.ts";
import { parsePlace } from "../../model/api/manager-place.ts";
import { parameterSchema, parseParameters, type StackParameters } from "../../model/api/parameters.ts";
import { messageOf } from "../../model/api/problems.ts";
import { type Account, deployedParameters, isFault, recordedParameters } from "./account.ts";
import { PARAMETERS_OUTPUT } from "./complete.ts";
import type { Template } from "./template.ts";
import { apiQuota } from "./values.ts";

/** What stands against a deploy. `force=true` turns what is `likely` into a warning. */
interface Finding {
  readonly fails: "surely" | "likely" | "perhaps";
  readonly message: string;
}

const GIVE_VPC = "Give the parameters subnets and securityGroups";

function functionsToCluster(name: string, network: VpcConfigResponse, inVpc: boolean): Finding | undefined {
  const { endpointPublicAccess, endpointPrivateAccess, publicAccessCidrs: cidrs = [] } = network;
  if (endpointPublicAccess === false) {
    return inVpc ? undefined : { fails: "surely", message: `${name} has only a private endpoint. ${GIVE_VPC}.` };
  }
  if (!cidrs.length || cidrs.includes("0.0.0.0/0") || (inVpc && endpointPrivateAccess)) return undefined;
  const admits = `${name} admits only ${cidrs.join(", ")} to its public endpoint (publicAccessCidrs)`;
  if (inVpc) {
    const message = `${admits}, and has no private one. The address of the subnets' NAT gateway must be among those.`;
    return { fails: "perhaps", message };
  }
  const way = endpointPrivateAccess ? "in the cluster's VPC" : "behind a NAT gateway whose address is among those";
  return {
    fails: "likely",
    message: `${admits}, and functions outside a VPC have no fixed address. ${GIVE_VPC}, ${way}.`,
  };
}

function clusterToFunctions(name: string, network: VpcConfigResponse): Finding | undefined {
  const { controlPlaneEgressMode: mode = "AWS_MANAGED", subnetIds = [] } = network;
  if (mode === "AWS_MANAGED") return undefined;
  const fact = `${name} has the control-plane egress mode ${mode}, and its API server must call Berth's webhooks on the internet.`;
  if (mode === "CUSTOMER_ISOLATED") return { fails: "likely", message: `${fact} Choose a manager that can.` };
  const need = `Its subnets (${subnetIds.join(", ")}) need a route there, as through a NAT gateway, and its security groups must let port 443 out.`;
  return { fails: "perhaps", message: `${fact} ${need}` };
}

/** Why Berth could not run on this cluster, the functions could not reach it, or it them. */
function judgeManager(name: string, cluster: Cluster, inVpc: boolean): Finding[] {
  const { status = "ACTIVE", version = "", accessConfig, resourcesVpcConfig: network = {} } = cluster;
  if (status !== "ACTIVE" && status !== "UPDATING") {
    return [{ fails: "surely", message: `${name} is ${status}, not ACTIVE.` }];
  }
  const age = version ? versionProblem("manager", version) : undefined;
  const noEntries = `${name} takes no access entries. Set its authentication mode to API_AND_CONFIG_MAP or API.`;
  const findings: (Finding | undefined)[] = [
    age && { fails: age.kind === "unsupported" ? "surely" : "perhaps", message: age.message },
    accessConfig?.authenticationMode === "CONFIG_MAP" ? { fails: "surely", message: noEntries } : undefined,
    functionsToCluster(name, network, inVpc),
    clusterToFunctions(name, network),
  ];
  return findings.filter((each) => each !== undefined);
}

/** Lambda's limit on a function's environment, as JSON. A reference stands for up to 200 bytes. */
const MAX_ENVIRONMENT_BYTES = 4096;
const REFERENCE = "x".repeat(200);

/**
 * Gives the functions the manager's address and CA. Those with the installer role are left to ask EKS, since they also
 * reach a former manager. So is one whose environment has no room.
 */
function tellAddress(template: Template, { endpoint, certificateAuthority }: Cluster): void {
  const ca = certificateAuthority?.data;
  if (!endpoint || !ca) return;
  for (const { Properties: { Environment: environment } = {} } of Object.values(template.Resources)) {
    if (!environment?.Variables || environment.Variables.BERTH_INSTALLER_ROLE) continue;
    const told = { ...environment.Variables, BERTH_MANAGER_SERVER: endpoint, BERTH_MANAGER_CA: ca };
    const json = JSON.stringify(told, (key, value) => (key && typeof value === "object" ? REFERENCE : value));
    if (Buffer.byteLength(json) <= MAX_ENVIRONMENT_BYTES) environment.Variables = told;
  }
}

/** Lambda keeps this much of an account's concurrency from being reserved. */
const ALWAYS_UNRESERVED = 100;

const DAY_MS = 24 * 3_600_000;

const NOT_FOUND = ["ResourceNotFoundException", "ParameterNotFound"];

const LEFT_BEHIND = {
  manager: "If that is another cluster, Berth is taken off the old one",
  namespace: "The workers' Secrets and Berth's own state stay in the old one",
  origin: "Copies on workers keep the old label, and Berth no longer sees them",
  install: "That takes Berth off the manager",
} as const;

/** Also writes an EKS manager's address into the template. */
async function checkPlace(account: Account, template: Template, place: string, inVpc: boolean): Promise<Finding[]> {
  const { kind, name } = parsePlace(place);
  try {
    if (kind !== "eks") {
      return judgeKubeconfig(await (kind === "ssm" ? readParameter : readSecret)(name, account.clientOptions));
    }
    const cluster = await describeCluster(name, account.clientOptions);
    tellAddress(template, cluster);
    return judgeManager(name, cluster, inVpc);
  } catch (error) {
    const isMissing = error instanceof AwsError && NOT_FOUND.includes(error.code);
    if (isMissing || error instanceof KubeconfigError) return [{ fails: "surely", message: error.message }];
    throw error;
  }
}

const claims = z.object({ exp: z.number() });

/** `kubectl create token` gives a token that lasts an hour, and the deploy would succeed with it. */
function judgeKubeconfig(text: string): Finding[] {
  const payload = /^eyJ[\w-]+\.(eyJ[\w-]+)\./.exec(parseUntrustedKubeconfig(text).getCurrentUser()?.token ?? "")?.[1];
  const expiry = payload && claims.safeParse(JSON.parse(Buffer.from(payload, "base64url").toString())).data?.exp;
  if (!expiry) return [];
  const message =
    `The kubeconfig's token expires at ${new Date(expiry * 1000).toISOString()}, and Berth stops then unless it is replaced. ` +
    "A Secret of type kubernetes.io/service-account-token holds one that lasts.";
  return [{ fails: expiry * 1000 < Date.now() + DAY_MS ? "likely" : "perhaps", message }];
}

function checkRate({ region }: Account, requestsPerSecond: number): Finding[] {
  const { rate } = apiQuota(region);
  const message = `API Gateway allows an account ${rate} requests a second in ${region}, unless AWS has raised that quota.`;
  return requestsPerSecond > rate ? [{ fails: "perhaps", message }] : [];
}

const reservation = z.object({ FunctionName: z.string(), ReservedConcurrentExecutions: z.number() });

async function checkConcurrency(account: Account, template: Template): Promise<Finding[]> {
  const reservations = Object.values(template.Resources).flatMap(
    (each) => reservation.safeParse(each.Properties).data ?? [],
  );
  if (!reservations.length) return [];
  const lambda = new LambdaClient(account.clientOptions);
  let [wanted, held] = [0, 0];
  for (const { FunctionName, ReservedConcurrentExecutions } of reservations) {
    const now = await lambda.send(new GetFunctionConcurrencyCommand({ FunctionName })).catch((error) => {
      if (!isFault(error, "ResourceNotFoundException")) throw error;
    });
    wanted += ReservedConcurrentExecutions;
    held += now?.ReservedConcurrentExecutions ?? 0;
  }
  const { AccountLimit: limit } = await lambda.send(new GetAccountSettingsCommand());
  const spare = Math.max(0, (limit?.UnreservedConcurrentExecutions ?? Infinity) - ALWAYS_UNRESERVED);
  if (wanted <= held + spare) return [];
  const message =
    `${reservations.length} functions would reserve ${wanted} concurrent executions, but this account can spare ${held + spare} ` +
    `of its ${limit?.ConcurrentExecutions}: Lambda keeps ${ALWAYS_UNRESERVED} unreserved. Raise the quota "Concurrent executions", ` +
    "lower concurrency, or pass --param reserveConcurrency=false, with which a burst of events can starve the webhooks.";
  return [{ fails: "surely", message }];
}

/** Parameters are not remembered from one deploy to the next, so a forgotten one is a change too. */
function refuseMoves(before: Pick<StackParameters, keyof typeof LEFT_BEHIND>, after: StackParameters): void {
  for (const name of ["manager", "namespace", "origin", "install"] as const) {
    if (before[name] === after[name] || before[name] === false) continue;
    throw new Error(
      `Wrong parameter ${name}: the stack was deployed with ${before[name]}, and this deploy has ${after[name]}. ` +
        `${LEFT_BEHIND[name]}. Give the same value, remove the stack first, or pass --param force=true.`,
    );
  }
}

/** Throws, naming the parameter, where the account shows that the deploy would fail or do harm. Creates nothing. */
export async function checkDeploy(account: Account, stackName: string, template: Template, force: boolean) {
  const parameters = parseParameters(recordedParameters(template.Outputs[PARAMETERS_OUTPUT]?.Value));
  const { manager, installer, subnets } = parameters;
  if (!manager) throw new Error("This package was built without the parameter manager. Package it again with one.");
  const deployed = await deployedParameters(account, stackName);
  // Another version of Berth may have recorded parameters that this one does not know.
  if (deployed && !force) refuseMoves(parameterSchema.strip().parse(deployed), parameters);

  const inVpc = subnets !== undefined;
  const checks = {
    manager: () => checkPlace(account, template, manager, inVpc),
    installer: async () => (installer ? checkPlace(account, template, installer, inVpc) : []),
    concurrency: () => checkConcurrency(account, template),
    requestsPerSecond: async () => checkRate(account, parameters.requestsPerSecond),
  };
  const refusals: string[] = [];
  for (const [name, check] of Object.entries(checks)) {
    // Whoever may deploy need not be allowed to read a kubeconfig or the account's quotas.
    const findings = await check().catch((error) => {
      account.warn(`Could not check ${name}: ${messageOf(error)}`);
    });
    for (const { fails, message } of findings ?? []) {
      if (fails === "surely") refusals.push(`Wrong parameter ${name}: ${message}`);
      else if (fails === "perhaps" || force) account.warn(`Parameter ${name}: ${message}`);
      else refusals.push(`Wrong parameter ${name}: ${message} To deploy regardless, pass --param force=true.`);
    }
  }
  if (refusals.length) throw new Error(refusals.join("\n"));
}
