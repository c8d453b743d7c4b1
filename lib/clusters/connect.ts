import { type WorkerCluster, workerClusters } from "../api/berth/worker-cluster.ts";
import { secrets } from "../api/core.ts";
import { type MultiKueueCluster, multiKueueClusters } from "../api/kueue/multikueue.ts";
import { shortHash } from "../api/short-name.ts";
import { eksTransport } from "../aws/cluster-access.ts";
import { KubeClient } from "../kube/client.ts";
import { KubeconfigError, parseUntrustedKubeconfig } from "../kube/kubeconfig.ts";
import { type Transport, transportFor } from "../kube/transport.ts";
import { Cache } from "../runtime/cache.ts";
import { all } from "../runtime/parallel.ts";
import type { ManagerAccess } from "../runtime/services.ts";

export interface Worker {
  readonly kind: "connected";
  readonly name: string;
  readonly client: KubeClient;
  /** Absent until `reconcile-cluster` has made it. */
  readonly record: WorkerCluster | undefined;
}

export interface Unusable {
  readonly kind: "unusable";
  readonly reason: string;
  readonly message: string;
}

const WORKER_DEADLINE_MS = 5000;
const REREAD_MS = 5000;

// Keyed by the credentials, so that connections outlive a re-read of an unchanged Secret.
const transports = new Cache<Transport>(60 * 60_000);
const reachable = new Cache<Worker | Unusable>((found) =>
  found.kind === "connected" && found.record?.status ? REREAD_MS : 0,
);

const unusable = (reason: string, message: string): Unusable => ({ kind: "unusable", reason, message });

type KubeconfigSource = MultiKueueCluster["spec"]["clusterSource"]["kubeConfig"];

async function transportOf(access: ManagerAccess, source: KubeconfigSource, record: WorkerCluster | undefined) {
  const eks = record?.spec.eks;
  if (eks) return transports.get(JSON.stringify(eks), async () => eksTransport(eks));
  if (source?.locationType !== "Secret" || !/^[a-z0-9]/.test(source.location)) {
    const advice = "Name a Secret in spec.clusterSource.kubeConfig, or set spec.eks on the WorkerCluster of this name.";
    throw new KubeconfigError("BadKubeConfig", `Berth reads neither kubeconfig paths nor ClusterProfiles. ${advice}`);
  }
  const key = { namespace: access.parameters.namespace, name: source.location };
  const secret = await access.manager.get(secrets, key);
  const encoded = secret?.data?.kubeconfig;
  if (!encoded) {
    const fault = secret ? 'has no key "kubeconfig"' : "does not exist";
    throw new KubeconfigError("BadKubeConfig", `Secret ${key.namespace}/${key.name} ${fault}.`);
  }
  const decoded = () => Buffer.from(encoded, "base64").toString();
  return transports.get(shortHash(encoded, 64), async () => transportFor(parseUntrustedKubeconfig(decoded())));
}

/** A client for a worker whose objects have been read. It does not contact the worker. */
export async function clientFor(
  access: ManagerAccess,
  name: string,
  cluster: MultiKueueCluster | undefined,
  record: WorkerCluster | undefined,
): Promise<Worker | Unusable> {
  if (!cluster) return unusable("NotRegistered", `MultiKueueCluster ${name} does not exist.`);
  return clientWith(access, name, cluster.spec.clusterSource.kubeConfig, record);
}

/** A client for a worker whose MultiKueueCluster is gone, if the credentials that last reached it are not. */
export async function formerWorker(access: ManagerAccess, name: string, record: WorkerCluster | undefined) {
  const location = record?.status?.kubeconfigSecret;
  const worker = await clientWith(access, name, location ? { locationType: "Secret", location } : undefined, record);
  return worker.kind === "connected" ? worker : undefined;
}

async function clientWith(
  access: ManagerAccess,
  name: string,
  source: KubeconfigSource,
  record: WorkerCluster | undefined,
): Promise<Worker | Unusable> {
  try {
    const client = new KubeClient(name, await transportOf(access, source, record), { deadlineMs: WORKER_DEADLINE_MS });
    return { kind: "connected", name, client, record };
  } catch (error) {
    if (error instanceof KubeconfigError) return unusable(error.reason, error.message);
    throw error;
  }
}

export const readWorkerObjects = ({ manager }: ManagerAccess, name: string) =>
  all([manager.get(multiKueueClusters, { name }), manager.get(workerClusters, { name })]);

/** Reads the worker's credentials afresh. It throws only if the manager cannot be read. */
export async function connectWorker(access: ManagerAccess, name: string): Promise<Worker | Unusable> {
  return clientFor(access, name, ...(await readWorkerObjects(access, name)));
}

/** For event handlers, which must not wait on a worker that is known to be down. */
export function reachableWorker(access: ManagerAccess, name: string): Promise<Worker | Unusable> {
  return reachable.get(name, async () => {
    const found = await connectWorker(access, name);
    const lostSince = found.kind === "connected" && found.record?.status?.lostSince;
    return lostSince ? unusable("Unreachable", `It has been out of reach since ${lostSince}.`) : found;
  });
}

/** After a failed request, so that the next use sees whether the worker has been marked unreachable. */
export const forgetWorker = (name: string): void => reachable.forget(name);

/** The worker with its newer settings, if an operator has changed them since it was remembered. */
export async function ifReconfigured(access: ManagerAccess, { name, record }: Worker): Promise<Worker | undefined> {
  forgetWorker(name);
  const current = await reachableWorker(access, name);
  return current.kind === "connected" && current.record?.metadata.generation !== record?.metadata.generation
    ? current
    : undefined;
}
