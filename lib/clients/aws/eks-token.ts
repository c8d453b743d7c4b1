import { Sha256 } from "@smithy/core/checksum";
import { SignatureV4 } from "@smithy/signature-v4";
import type { Credentials } from "./services/calls.ts";

const CLUSTER_HEADER = "x-k8s-aws-id";

/**
 * A bearer token for an EKS cluster: a signed request for the caller's identity, which the cluster sends to STS.
 * Signing needs no network. EKS accepts a token for 15 minutes from `signedAt`, whatever its `X-Amz-Expires`.
 */
export async function eksToken(
  { clusterName, region }: { clusterName: string; region: string },
  credentials: Credentials,
  signedAt = new Date(),
): Promise<string> {
  const hostname = `sts.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  const signer = new SignatureV4({ service: "sts", region, credentials, sha256: Sha256 });
  const request = {
    method: "GET",
    protocol: "https:",
    hostname,
    path: "/",
    query: { Action: "GetCallerIdentity", Version: "2011-06-15" },
    headers: { host: hostname, [CLUSTER_HEADER]: clusterName },
  };
  const { query = {} } = await signer.presign(request, { expiresIn: 60, signingDate: signedAt });
  const pairs = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  const url = `https://${hostname}/?${pairs.toSorted().join("&")}`;
  return `k8s-aws-v1.${Buffer.from(url).toString("base64url")}`;
}
