import * as z from "zod";
import { type WorkerCluster, workerClusters } from "../../model/api/berth.ts";
import { secrets } from "../../model/api/core.ts";
import { type MultiKueueCluster, multiKueueClusters } from "../../model/api/kueue.ts";
import { shortHash } from "../../model/api/meta.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import type { Protocol } from "../../model/copies/copy.ts";
import { all } from "../async.ts";
import { eksTransport } from "../aws/cluster-access.ts";
import { KubeClient } from "../kube/client.ts";
import { cameFrom, ignoring, isPassing, isRefusal } from "../kube/errors.ts";
import { KubeconfigError, parseUntrustedKubeconfig } from "../kube/kubeconfig.ts";
import { transportFor } from "../kube/transport.ts";
import type { ManagerAccess, Services } from "../services.ts";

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

const TRANSPORT_MS = 60 * 60_000;

const unusable = (reason: string, message: string): Unusable => ({ kind: "unusable", reason, message });

type KubeconfigSource = MultiKueueCluster["spec"]["clusterSource"]["kubeConfig"];

async function transportOf(access: ManagerAccess, source: KubeconfigSource, record: WorkerCluster | undefined) {
  if (record?.spec.isManager) return access.manager.connection.transport;
  const eks = record?.spec.eks;
  // Keyed by the credentials, so that connections outlive a re-read of an unchanged Secret.
  const { cache } = access.manager;
  if (eks) return cache.get(`transport ${JSON.stringify(eks)}`, TRANSPORT_MS, async () => eksTransport(eks));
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
  return cache.get(`transport ${shortHash(encoded, 64)}`, TRANSPORT_MS, async () =>
    transportFor(parseUntrustedKubeconfig(decoded())),
  );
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
    const client = new KubeClient(name, await transportOf(access, source, record), {
      deadlineMs: WORKER_DEADLINE_MS,
      cache: access.manager.cache,
    });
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
  const lifetimeMs = (found: Worker | Unusable) => (found.kind === "connected" && found.record?.status ? REREAD_MS : 0);
  return access.manager.cache.get(`worker ${name}`, lifetimeMs, async () => {
    const found = await connectWorker(access, name);
    const lostSince = found.kind === "connected" && found.record?.status?.lostSince;
    return lostSince ? unusable("Unreachable", `It has been out of reach since ${lostSince}.`) : found;
  });
}

/** The worker with its newer settings, if an operator has changed them since it was remembered. */
export async function ifReconfigured(access: ManagerAccess, { name, record }: Worker): Promise<Worker | undefined> {
  access.manager.cache.forget(`worker ${name}`);
  const current = await reachableWorker(access, name);
  return current.kind === "connected" && current.record?.metadata.generation !== record?.metadata.generation
    ? current
    : undefined;
}

/** Has `reconcile-cluster` look at the worker now, so that other invocations stop waiting on it. */
export function reportFailedContact({ manager, publish }: Services, name: string): Promise<void> {
  manager.cache.forget(`worker ${name}`);
  return manager.cache.get(`failed contact ${name}`, 10_000, () => publish([{ type: "ClusterChanged", name }]));
}

/** Does `work` with the worker on which a job was made as its home. If that is out of reach, its return brings another event. */
export async function atHome(services: Services, name: string | undefined, work: (at: Services) => Promise<void>) {
  if (!name) return work(services);
  const worker = await reachableWorker(services, name);
  if (worker.kind === "unusable") return;
  await work({ ...services, home: worker }).catch((error: unknown) => {
    if (!cameFrom(error, name) || !(isPassing(error) || isRefusal(error, 401, 403))) throw error;
    return reportFailedContact(services, name);
  });
}

export const runsKueue = (worker: Worker): boolean => worker.record?.status?.protocol === "Kueue";

const CRDS = { group: "apiextensions.k8s.io", version: "v1", plural: "customresourcedefinitions" };

/** Whether the worker runs Kueue. */
export async function readProtocol({ client, record }: Worker): Promise<Protocol> {
  const stated = record?.spec.protocol ?? "Auto";
  if (stated !== "Auto") return stated;
  try {
    const crd = await client.getMetadata(CRDS, { name: `workloads.${KUEUE.group}` });
    return crd && crd.labels?.[MARK.installedBy] !== "berth" ? "Kueue" : "Plain";
  } catch (error) {
    if (!isRefusal(error, 403)) throw error;
    // Credentials made for MultiKueue cannot read CRDs.
    return (await ignoring([404], client.json("GET", `/apis/${KUEUE.group}/v1beta2`))) ? "Kueue" : "Plain";
  }
}

/** What a worker says of itself in answer to the cheapest requests. */
export interface Liveness {
  readonly kubernetesVersion: string;
  /** The worker's own clock, to the second. */
  readonly clockMs: number;
}

const version = z.object({ gitVersion: z.string() });

export async function readVersion(client: KubeClient): Promise<Liveness> {
  const { text, date } = await client.connection.call("GET", "/version");
  return { kubernetesVersion: version.parse(JSON.parse(text)).gitVersion, clockMs: Date.parse(date) || Date.now() };
}
