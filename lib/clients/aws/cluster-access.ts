import { readFile } from "node:fs/promises";
import type { EksIdentity } from "../../model/api/berth.ts";
import { AWS_REGION } from "../../model/api/ec2.ts";
import { type Place, parsePlace } from "../../model/api/manager-place.ts";
import { messageOf } from "../../model/api/problems.ts";
import { KubeconfigError, kubeconfigForServer, parseUntrustedKubeconfig } from "../kube/kubeconfig.ts";
import { type Transport, transportFor } from "../kube/transport.ts";
import { renewing } from "./renewing.ts";
import { CLIENT_OPTIONS } from "./services/calls.ts";

// Every AWS module is imported where it is first needed: a cold start pays only for the way in that it takes.

/** Less than a token's 15 minutes, and than the time that a session has left when it signs one. */
const TOKEN_USE_MS = 10 * 60_000;

const ROLE_ARN = /^arn:aws[a-z-]*:iam::\d{12}:role\/[\w+=,.@/-]+$/;

/** What Node calls a certificate that no known CA has signed. The request has not been sent. */
const UNKNOWN_CA = [
  "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
  "UNABLE_TO_GET_ISSUER_CERT",
  "UNABLE_TO_GET_ISSUER_CERT_LOCALLY",
  "SELF_SIGNED_CERT_IN_CHAIN",
  "DEPTH_ZERO_SELF_SIGNED_CERT",
  "CERT_SIGNATURE_FAILURE",
];
const REREAD_CA_MS = 10_000;

type Roles = readonly (string | undefined)[];

async function credentialsThrough(roles: Roles) {
  const { identityThrough } = await import("./identity.ts");
  return identityThrough(roles.filter((role) => role !== undefined))();
}

/** Starts with the CA in `cluster`. Once the server shows that EKS has rotated it, `describe` gives the present one. */
function tokenTransport(cluster: EksIdentity, roles: Roles, describe: () => Promise<EksIdentity>): Transport {
  const sign = async () => {
    const [credentials, { eksToken }] = await Promise.all([credentialsThrough(roles), import("./eks-token.ts")]);
    const signedAt = new Date();
    return { token: await eksToken(cluster, credentials, signedAt), signedAt };
  };
  const current = renewing(sign, ({ signedAt }) => signedAt.getTime() + TOKEN_USE_MS);
  // The address is never taken from EKS again: a new cluster of the same name is another cluster.
  const trusting = ({ certificateAuthorityData }: EksIdentity) =>
    transportFor(kubeconfigForServer(cluster.server, certificateAuthorityData), async () => (await current()).token);
  const withPresentCa = renewing(
    async () => trusting(await describe()),
    () => Date.now() + REREAD_CA_MS,
  );
  let send = trusting(cluster);
  return (request) =>
    send(request).catch(async (error) => {
      if (!UNKNOWN_CA.includes(error?.code)) throw error;
      send = await withPresentCa().catch((cause) => {
        throw new Error(`Its certificate is from an unknown CA, as after a rotation. ${messageOf(cause)}`, { cause });
      });
      return send(request);
    });
}

async function describeManager(clusterName: string): Promise<EksIdentity> {
  return (await import("./services/eks.ts")).locateCluster(clusterName);
}

/** A deploy tells the functions where the manager is, so that no cold start depends on EKS's rate limit. */
async function eksManager(clusterName: string): Promise<Transport> {
  const { BERTH_MANAGER_SERVER: server, BERTH_MANAGER_CA: ca, AWS_REGION: region } = process.env;
  const cluster =
    server && ca && region
      ? { clusterName, region, server, certificateAuthorityData: ca }
      : await describeManager(clusterName);
  // The stack tells only deploy-crds of the installer role, and the webhooks of no role: they sign as themselves.
  const role = process.env.BERTH_INSTALLER_ROLE ?? process.env.BERTH_RUNTIME_ROLE;
  return tokenTransport(cluster, [role], () => describeManager(clusterName));
}

async function readKubeconfig({ kind, name }: Place): Promise<string> {
  if (kind === "ssm") return (await import("./services/ssm.ts")).readParameter(name);
  if (kind === "secretsmanager") return (await import("./services/secrets-manager.ts")).readSecret(name);
  return readFile(name, "utf8");
}

/** Reaches the manager at the place that the `manager` parameter names. */
export async function managerTransport(place: string | undefined): Promise<Transport> {
  const found = parsePlace(place);
  if (found.kind === "eks") return eksManager(found.name);
  return transportFor(parseUntrustedKubeconfig(await readKubeconfig(found)));
}

/** Reaches an EKS worker as Berth's runtime role, or as the role `roleArn`, which the runtime role assumes. */
export function eksTransport(identity: EksIdentity): Transport {
  const bad = (what: string) => new KubeconfigError("BadKubeConfig", `spec.eks.${what}.`);
  if (!AWS_REGION.test(identity.region)) throw bad("region must be an AWS region, such as us-east-1");
  if (identity.roleArn !== undefined && !ROLE_ARN.test(identity.roleArn)) throw bad("roleArn must be a role's ARN");
  const roles = [process.env.BERTH_RUNTIME_ROLE, identity.roleArn];
  return tokenTransport(identity, roles, async () => {
    const { locateCluster } = await import("./services/eks.ts");
    const options = {
      ...CLIENT_OPTIONS,
      region: identity.region,
      credentials: { ...(await credentialsThrough(roles)) },
    };
    const advice = "Allow the role that reaches it eks:DescribeCluster, or renew spec.eks.certificateAuthorityData.";
    return locateCluster(identity.clusterName, options, advice);
  });
}
