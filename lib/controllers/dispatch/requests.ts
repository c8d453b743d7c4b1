import { all } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring, isRefusal } from "../../clients/kube/errors.ts";
import { completed } from "../../clients/worker/dry-run.ts";
import { deleteRequests } from "../../clients/worker/provisioning-requests.ts";
import { apiVersionOf, type KubeObject, type ResourceType } from "../../model/api/meta.ts";
import { MANAGER, MARK } from "../../model/api/names.ts";
import { type ProvisioningRequest, podTemplates, provisioningRequests } from "../../model/api/provisioning.ts";
import type { Workload } from "../../model/api/workload.ts";
import { type Owner, stampFor, wasMadeFor } from "../../model/copies/copy.ts";
import type { Job } from "../../model/jobs/job.ts";
import { type Answer, answerIn, consumedBy } from "../../model/provisioning/answer.ts";
import type { ProvisioningCheck } from "../../model/provisioning/check.ts";
import { type WantedRequest, wantedRequest } from "../../model/provisioning/request.ts";

// Makes, reads and deletes the ProvisioningRequests of one reservation on one cluster.

export interface Site {
  readonly client: KubeClient;
  readonly owner: Owner;
  /** A worker's name, or MANAGER. */
  readonly cluster: string;
  /** The job as it is to run there. */
  readonly admitted: Job;
  /** Kubernetes deletes the requests and their templates with this object, however late they were made. */
  readonly parent: { readonly type: Pick<ResourceType, "group" | "version" | "kind">; readonly object: KubeObject };
}

export const describeCluster = (cluster: string): string => (cluster === MANAGER ? "the manager" : cluster);

const ofWorkload = ({ metadata }: Workload) => ({
  namespace: metadata.namespace,
  labelSelector: `${MARK.workloadUid}=${metadata.uid}`,
});

/** It goes by the stamp, so an invocation that comes late takes nothing from the next reservation. */
export function withdrawRequests(client: KubeClient, workload: Workload, kept: readonly string[] = []): Promise<void> {
  const isKept = ({ metadata }: KubeObject) => kept.some((name) => metadata.name.startsWith(name));
  return deleteRequests(client, ofWorkload(workload), (each) => wasMadeFor(each, workload) && !isKept(each));
}

async function create({ client, owner, cluster, parent }: Site, workload: Workload, wanted: WantedRequest) {
  const { labels, annotations } = stampFor(owner, workload, cluster);
  const { name, uid } = parent.object.metadata;
  const metadata = {
    namespace: workload.metadata.namespace,
    labels: { ...labels, [MARK.workloadUid]: workload.metadata.uid },
    annotations,
    ownerReferences: [{ apiVersion: apiVersionOf(parent.type), kind: parent.type.kind, name, uid }],
  };
  await all(
    [...wanted.templates].map(([name, template]) =>
      ignoring([409], client.create(podTemplates, { metadata: { ...metadata, name }, template: completed(template) })),
    ),
  );
  return client.create(provisioningRequests, { metadata: { ...metadata, name: wanted.name }, spec: wanted.spec });
}

async function findOrCreate(site: Site, workload: Workload, wanted: readonly WantedRequest[]) {
  const found = wanted.length ? (await site.client.list(provisioningRequests, ofWorkload(workload))).items : [];
  const requests = new Map<string, ProvisioningRequest>(found.map((each) => [each.metadata.name, each]));
  const consumed = workload.status?.admissionChecks?.flatMap((check) => consumedBy(check) ?? []) ?? [];
  const names = [...wanted.map(({ name }) => name), ...consumed];
  // The configuration, the job's parameters or the copy has changed.
  if (requests.keys().some((name) => !names.includes(name))) await withdrawRequests(site.client, workload, names);
  for (const each of wanted.filter(({ name }) => !requests.has(name)))
    requests.set(each.name, await create(site, workload, each));
  return requests;
}

/** Leaves a request on the cluster for each check that needs one, and gives each check's answer so far. */
export async function requestNodes(
  site: Site,
  workload: Workload,
  checks: readonly ProvisioningCheck[],
): Promise<Answer[]> {
  const where = describeCluster(site.cluster);
  const asks = checks.map((check) => ({
    check,
    wanted: check.config && wantedRequest(site.admitted, workload, check.name, check.config),
  }));
  let requests: ReadonlyMap<string, ProvisioningRequest> = new Map();
  let obstacle = "";
  try {
    requests = await findOrCreate(
      site,
      workload,
      asks.flatMap(({ wanted }) => wanted ?? []),
    );
  } catch (error) {
    if (!isRefusal(error, 400, 403, 404, 413, 422)) throw error;
    obstacle =
      error.status === 404 ? "it does not serve that kind, whose CRD comes with Cluster Autoscaler" : error.explanation;
  }
  return asks.map(({ check, wanted }): Answer => {
    const { name, config } = check;
    if (!config) return { kind: "pending", check: name, message: `It is not active. ${check.problem}` };
    if (!wanted) return { kind: "ready", check: name, message: "No pod asks for one of its managedResources." };
    const request = requests.get(wanted.name);
    return request
      ? answerIn(request, { check: name, config, podSets: wanted.podSets, where }, false)
      : { kind: "unavailable", check: name, message: `No ProvisioningRequest can be made on ${where}: ${obstacle}.` };
  });
}
