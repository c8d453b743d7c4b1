import * as z from "zod";
import { all, inParallel } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring, Refused } from "../../clients/kube/errors.ts";
import { isLeaseHeld, KUEUE_LEADER_LEASE } from "../../clients/manager/control.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { crdsOf } from "../../controllers/deploy-crds/bundles.ts";
import { crdName, crds, type LiveCrd } from "../../controllers/deploy-crds/crd.ts";
import { mutatingWebhooks, validatingWebhooks } from "../../model/api/admission-registration.ts";
import { leases } from "../../model/api/core.ts";
import { resourceFlavors } from "../../model/api/kueue.ts";
import { apiGroup, kubeObject, objectMeta, type Resource, type ResourceType } from "../../model/api/meta.ts";
import { KUEUE } from "../../model/api/names.ts";
import { workloads } from "../../model/api/workload.ts";

export const wholeObject = z.looseObject({ metadata: objectMeta });
export type WholeObject = z.infer<typeof wholeObject>;

const whole = (type: ResourceType): Resource<WholeObject> => ({ ...type, schema: wholeObject });

/** The objects through which an API server calls Kueue, apart from the conversion of its CRDs. */
export const CALLERS = {
  MutatingWebhookConfiguration: whole(mutatingWebhooks),
  ValidatingWebhookConfiguration: whole(validatingWebhooks),
  APIService: apiGroup("apiregistration.k8s.io", "v1")("APIService", "apiservices", "Cluster", wholeObject),
};
export const callerKind = z.enum(["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService"]);

export interface Caller {
  readonly kind: z.infer<typeof callerKind>;
  readonly object: WholeObject;
}

const deployment = z.object({
  metadata: objectMeta,
  spec: z.object({ replicas: z.int().default(1) }),
  status: z.object({ replicas: z.int().default(0) }).prefault({}),
});
export const deployments = apiGroup("apps", "v1")("Deployment", "deployments", "Namespaced", deployment);

/** What a manager has of Kueue, whoever installed it. */
export interface Installation {
  readonly crds: readonly LiveCrd[];
  readonly callers: readonly Caller[];
  readonly deployments: readonly z.infer<typeof deployment>[];
}

const CONTROLLER = "app.kubernetes.io/name=kueue,control-plane=controller-manager";
/** Names depend on the chart's release. The paths that Kueue serves do not. */
const KUEUES_PATH = /\/(mutate|validate)-kueue-x-k8s-io-/;

async function readCallers(manager: KubeClient, kind: Caller["kind"]): Promise<Caller[]> {
  const isKueues = ({ metadata, webhooks = [] }: WholeObject) =>
    metadata.name.endsWith(`.visibility.${KUEUE.group}`) || KUEUES_PATH.test(JSON.stringify(webhooks));
  return (await manager.list(CALLERS[kind])).items.filter(isKueues).map((object) => ({ kind, object }));
}

/** Without the Deployments of Kueue's dashboard, which may share these labels. */
async function readControllers({ manager, parameters: { namespace } }: ManagerAccess) {
  const { items } = await manager.list(deployments, { namespace, labelSelector: CONTROLLER });
  return items.filter(({ metadata }) => !metadata.name.includes("kueueviz"));
}

export async function readInstallation(access: ManagerAccess): Promise<Installation> {
  const { manager } = access;
  const [definitions, callers, controllers] = await all([
    all(crdsOf(["kueue"]).map(({ resource }) => manager.get(crds, { name: crdName(resource) }))),
    all(callerKind.options.map((kind) => readCallers(manager, kind))),
    readControllers(access),
  ]);
  return { crds: definitions.filter((each) => each !== undefined), callers: callers.flat(), deployments: controllers };
}

/** Kueue's webhook gives a new ResourceFlavor its finalizer. That finds a Kueue that runs without a leader Lease. */
async function webhookAnswers(manager: KubeClient): Promise<boolean> {
  try {
    const draft = { metadata: { generateName: "berth-probe-" } };
    const { metadata } = await manager.with({ dryRun: true }).create(resourceFlavors, draft);
    return metadata.finalizers?.includes(KUEUE.finalizer) ?? false;
  } catch (error) {
    if (error instanceof Refused && (error.status >= 500 || error.status === 404)) return false;
    throw error;
  }
}

/** What shows that Kueue runs, if anything does. */
export async function signOfKueue(access: ManagerAccess): Promise<string | undefined> {
  const { manager, parameters } = access;
  const { namespace } = parameters;
  const lease = await manager.get(leases, { namespace, name: KUEUE_LEADER_LEASE });
  if (isLeaseHeld(lease, Date.now())) return "it renews its leader Lease";
  const busy = (await readControllers(access)).find(({ status }) => status.replicas > 0);
  if (busy) return `Deployment ${busy.metadata.name} has pods`;
  return (await webhookAnswers(manager)) ? "its webhook answers" : undefined;
}

const WRITES_AT_ONCE = 8;

export const storesCurrentVersion = ({ spec }: LiveCrd): boolean =>
  spec.versions.some(({ name, storage }) => storage && name === workloads.version);

export const holdsOlderVersions = ({ status }: LiveCrd): boolean =>
  status?.storedVersions?.some((version) => version !== workloads.version) ?? false;

/**
 * Has the API server store each object anew in the current version: an empty patch does that. Only Kueue can convert
 * the older ones, so it must still be running.
 */
export async function rewriteStoredObjects(manager: KubeClient, live: LiveCrd): Promise<number> {
  const facts = crdsOf(["kueue"]).find(({ resource }) => crdName(resource) === live.metadata.name);
  if (!facts) throw new Error(`CRD ${live.metadata.name} is not one of Kueue's.`);
  const type = { ...facts.resource, schema: kubeObject };
  const found = await manager.listMetadata(type);
  await inParallel(found, WRITES_AT_ONCE, ({ namespace, name }) =>
    ignoring([404], manager.patch(type, { namespace, name }, {})),
  );
  await manager.patchStatus(crds, { name: live.metadata.name }, { storedVersions: [type.version] });
  return found.length;
}
