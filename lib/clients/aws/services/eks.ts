import { type Cluster, DescribeClusterCommand, EKSClient, type EKSClientConfig } from "@aws-sdk/client-eks";
import type { EksIdentity } from "../../../model/api/berth.ts";
import { CLIENT_OPTIONS, calling } from "./calls.ts";

export async function describeCluster(
  name: string,
  options: EKSClientConfig = CLIENT_OPTIONS,
  advice = "It must be in the stack's account and region.",
): Promise<Cluster & { region: string }> {
  const client = new EKSClient(options);
  const { cluster } = await calling(
    `describe the EKS cluster ${name}`,
    advice,
    client.send(new DescribeClusterCommand({ name })),
  );
  return { ...cluster, region: await client.config.region() };
}

/** The address of a cluster's API server, and the CAs that it has now. */
export async function locateCluster(name: string, options?: EKSClientConfig, advice?: string): Promise<EksIdentity> {
  const { endpoint, certificateAuthority, region, status } = await describeCluster(name, options, advice);
  if (!endpoint || !certificateAuthority?.data) {
    throw new Error(`The EKS cluster ${name} has no endpoint yet; its status is ${status}.`);
  }
  return { clusterName: name, region, server: endpoint, certificateAuthorityData: certificateAuthority.data };
}
