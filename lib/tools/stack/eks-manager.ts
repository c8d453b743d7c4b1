import type { Cluster, VpcConfigResponse } from "@aws-sdk/client-eks";
import { versionProblem } from "../../model/api/kubernetes-version.ts";
import type { Template } from "./template.ts";

/** What stands against a deploy. `force=true` turns what is `likely` into a warning. */
export interface Finding {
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
export function judgeManager(name: string, cluster: Cluster, inVpc: boolean): Finding[] {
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
export function tellAddress(template: Template, { endpoint, certificateAuthority }: Cluster): void {
  const ca = certificateAuthority?.data;
  if (!endpoint || !ca) return;
  for (const { Properties: { Environment: environment } = {} } of Object.values(template.Resources)) {
    if (!environment?.Variables || environment.Variables.BERTH_INSTALLER_ROLE) continue;
    const told = { ...environment.Variables, BERTH_MANAGER_SERVER: endpoint, BERTH_MANAGER_CA: ca };
    const json = JSON.stringify(told, (key, value) => (key && typeof value === "object" ? REFERENCE : value));
    if (Buffer.byteLength(json) <= MAX_ENVIRONMENT_BYTES) environment.Variables = told;
  }
}
