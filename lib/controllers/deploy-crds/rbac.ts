import { ROUTE_PROBE } from "../../clients/kube/probe.ts";
import { INFO_CONFIG_MAP } from "../../clients/manager/info.ts";
import { KEYS_SECRET } from "../../clients/manager/path-keys.ts";
import { KARPENTER_KINDS } from "../../model/api/autoscalers.ts";
import { serviceAccounts } from "../../model/api/core.ts";
import { DEFINITION_KINDS, isReadInOwnNamespace } from "../../model/api/definitions.ts";
import { claimTemplates, deviceClasses, resourceClaims, resourceSlices } from "../../model/api/devices.ts";
import { CONTROL_CONFIG_MAP, KUEUE } from "../../model/api/names.ts";
import { podTemplates, provisioningRequests, REQUEST_VERBS } from "../../model/api/provisioning.ts";
import { volcanoQueues } from "../../model/api/volcano.ts";
import { JOB_KINDS } from "../../model/jobs/kinds.ts";
import { LOG_POLICY_NAME } from "../../model/webhooks/log-policy.ts";
import { BUNDLE_NAMES } from "./bundle-names.ts";
import { crdsOf } from "./bundles.ts";
import { HOLD_POLICY } from "./hold-policy.ts";
import { inPlacePolicies } from "./job-policies.ts";
import { type Manifest, toManifest } from "./manifest.ts";
import { WEBHOOK_CONFIGURATION } from "./registry.ts";
import { grant, group, may, type PolicyRule, RBAC_GROUP, RUNTIME, type Subject } from "./roles.ts";
import { USER_ROLES } from "./user-roles.ts";
import { isFrom, workerPolicy } from "./worker-policy.ts";

const INSTALLER = group("berth:installer");
const WEBHOOKS = group("berth:webhooks");

const BERTH = "berth.dev";
const ADMISSION = "admissionregistration.k8s.io";
const EVERYONE = group("system:authenticated");
const READ = ["get", "list", "watch"];
const MANAGE = ["get", "list", "create", "patch", "delete"];
const onCrds = (verbs: readonly string[]) => may(verbs, "apiextensions.k8s.io", ["customresourcedefinitions"]);

const onJobs = (verbs: readonly string[], suffix = ""): PolicyRule[] =>
  JOB_KINDS.map((kind) => may(verbs, kind.group, [kind.plural + suffix]));

const REQUESTS_NODES = [provisioningRequests, podTemplates].map((each) =>
  may(REQUEST_VERBS, each.group, [each.plural]),
);

/** What a job names, and is charged by. */
const READS_FOR_JOBS = [claimTemplates, ...JOB_KINDS.flatMap(({ runtime }) => runtime?.types ?? [])].map((each) =>
  may(["get"], each.group, [each.plural]),
);

const LISTS_DEVICES = may(
  ["list"],
  deviceClasses.group,
  [deviceClasses, resourceSlices, resourceClaims].map(({ plural }) => plural),
);

const statusOf = (plurals: readonly string[]) => plurals.map((plural) => `${plural}/status`);

/** Workloads, and the kinds into which Volcano Queues are projected. */
const WRITTEN = ["workloads", "clusterqueues", "cohorts", "resourceflavors", "admissionchecks", "multikueueconfigs"];

const readsDefinitions = (inOwnNamespace: boolean): PolicyRule[] =>
  DEFINITION_KINDS.filter((each) => isReadInOwnNamespace(each) === inOwnNamespace).map((each) =>
    may(READ, each.group, [each.plural]),
  );

const runtimeOnManager = (): PolicyRule[] => [
  ...readsDefinitions(false),
  may(READ, KUEUE.group, ["workloads"]),
  may(["get", "list"], KUEUE.group, ["provisioningrequestconfigs"]),
  ...REQUESTS_NODES,
  may(["create", "patch", "delete"], KUEUE.group, WRITTEN),
  may(
    ["patch"],
    KUEUE.group,
    statusOf(["workloads", "clusterqueues", "localqueues", "cohorts", "admissionchecks", "multikueueclusters"]),
  ),
  may(["create", "patch", "delete"], BERTH, ["workerclusters", "nodeslices"]),
  may(["patch"], BERTH, statusOf(["workerclusters", "placementpolicies", "schedulingprofiles", "budgets"])),
  may([...READ, "create", "patch"], volcanoQueues.group, ["queues"]),
  may(["patch"], volcanoQueues.group, ["queues/status"]),
  ...onJobs([...READ, "patch"]),
  ...onJobs(["patch"], "/status"),
  // An owner reference that blocks deletion takes this right on the owner.
  ...onJobs(["update"], "/finalizers"),
  may(READ, "scheduling.k8s.io", ["priorityclasses"]),
  may(["list"], "", ["pods", "nodes"]),
  may(["get", "patch", "delete"], "", ["pods"]),
  may(["patch"], "", ["pods/status"]),
  ...READS_FOR_JOBS,
  LISTS_DEVICES,
  may(["create"], "", ["events"]),
  may(["get", "list", "delete"], BERTH, ["logrequests", "historyrequests"]),
  may(["get"], ADMISSION, ["validatingadmissionpolicies", "validatingadmissionpolicybindings"], [LOG_POLICY_NAME]),
  onCrds(["get"]),
];

/** A Role reaches no Namespace but its own, where the guards' parameter is kept. */
const ANNOTATES_NAMESPACE = may(["patch"], "", ["namespaces"]);

/** The functions that anyone on the internet can call only read, and of the Secrets only the path keys. */
const webhooksOnManager = (): PolicyRule[] => [
  may(["get"], KUEUE.group, [
    "localqueues",
    "clusterqueues",
    "resourceflavors",
    "topologies",
    "multikueueconfigs",
    "workloads",
  ]),
  may(["list"], KUEUE.group, ["admissionchecks", "clusterqueues", "multikueueclusters"]),
  may(["list"], BERTH, ["workerclusters"]),
  // The other members of a pod group.
  may(["list"], "", ["pods"]),
  ...READS_FOR_JOBS,
  may(["get", "list"], volcanoQueues.group, ["queues"]),
  ...onJobs(["get"]),
  may(["get"], "", ["namespaces"]),
  onCrds(["get"]),
];

const WEBHOOKS_IN_NAMESPACE = [may(["get"], "", ["configmaps"]), may(["get"], "", ["secrets"], [KEYS_SECRET])];

const RUNTIME_IN_NAMESPACE = [
  ANNOTATES_NAMESPACE,
  may([...READ, "create", "patch"], "coordination.k8s.io", ["leases"]),
  ...readsDefinitions(true),
  may(["patch"], "", ["configmaps"], [CONTROL_CONFIG_MAP]),
  may(["get"], "", ["secrets"]),
  may(["create", "list", "delete"], BERTH, ["runbatches"]),
];

const INSTALLS_WEBHOOKS = [
  may(
    ["get", "create", "patch", "delete"],
    ADMISSION,
    ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"],
    [WEBHOOK_CONFIGURATION, ROUTE_PROBE],
  ),
  may(MANAGE, ADMISSION, ["validatingadmissionpolicies", "validatingadmissionpolicybindings"]),
  may(MANAGE, ADMISSION, ["mutatingadmissionpolicies", "mutatingadmissionpolicybindings"], [HOLD_POLICY]),
  may(["get"], "", ["namespaces"]),
  onCrds(["get"]),
  // The API server lets only someone who can read a policy's parameters bind it.
  may(["get"], KUEUE.group, ["localqueues"]),
  // An earlier install may have its control ConfigMap in another namespace.
  may(["get"], "", ["configmaps"]),
  // For a removal.
  may(["list", "patch"], KUEUE.group, ["workloads", "clusterqueues", "resourceflavors", "admissionchecks"]),
  may(["get", "list"], KUEUE.group, ["multikueueclusters"]),
  may(["get"], BERTH, ["workerclusters"]),
  may(["list", "patch"], "", ["pods"]),
];

const INSTALLER_IN_NAMESPACE = [
  ANNOTATES_NAMESPACE,
  may(["get", "create"], "", ["secrets", "configmaps"]),
  may(["patch", "delete"], "", ["secrets"], [KEYS_SECRET]),
  may(["patch"], "", ["configmaps"], [CONTROL_CONFIG_MAP]),
  may(["get"], "coordination.k8s.io", ["leases"]),
];

/** Destroy lists a CRD's objects before it deletes the CRD. */
const DEPLOYS_BUNDLES = [
  onCrds(["create", "patch", "delete"]),
  ...[...Map.groupBy(crdsOf(BUNDLE_NAMES), ({ resource }) => resource.group)].map(([apiGroup, all]) =>
    may(
      ["list"],
      apiGroup,
      all.map(({ resource }) => resource.plural),
    ),
  ),
];

const INSTALLS_THE_REST = [
  ...DEPLOYS_BUNDLES,
  may(["create"], "", ["namespaces"]),
  may(
    ["get", "create", "patch", "bind", "escalate"],
    RBAC_GROUP,
    ["clusterroles", "clusterrolebindings", "roles", "rolebindings"],
    [
      "berth-runtime",
      "berth-installer",
      "berth-webhooks",
      "berth-info",
      "berth-carry",
      ...USER_ROLES.map(({ metadata }) => metadata.name),
    ],
  ),
];

const onInfo = (verbs: readonly string[]) => [may(verbs, "", ["configmaps"], [INFO_CONFIG_MAP.name])];

interface ManagerRbacOptions {
  /** Git applies the CRDs and RBAC, so the installer may not. */
  readonly gitops?: boolean | undefined;
  /** Lets Berth read every namespace's Secrets and ConfigMaps, for a WorkerCluster's `carry`. */
  readonly carry?: boolean | undefined;
}

export function managerRbac(namespace: string, { gitops, carry }: ManagerRbacOptions = {}): Manifest[] {
  return [
    ...grant({ name: "berth-runtime" }, [RUNTIME], runtimeOnManager()),
    ...grant({ name: "berth-runtime", namespace }, [RUNTIME], RUNTIME_IN_NAMESPACE),
    ...grant({ name: "berth-installer" }, [INSTALLER], [...INSTALLS_WEBHOOKS, ...(gitops ? [] : INSTALLS_THE_REST)]),
    ...grant({ name: "berth-installer", namespace }, [INSTALLER], INSTALLER_IN_NAMESPACE),
    ...grant({ ...INFO_CONFIG_MAP, name: "berth-installer" }, [INSTALLER], onInfo(["create", "patch", "delete"])),
    ...grant(INFO_CONFIG_MAP, [EVERYONE], onInfo(["get"])),
    // After the installer's own role, which names those that it may write.
    ...USER_ROLES,
    // A role in a namespace cannot grant these.
    ...grant({ name: "berth-info" }, [EVERYONE], [may(["get", "list"], KUEUE.group, ["workloadpriorityclasses"])]),
    ...grant({ name: "berth-webhooks" }, [WEBHOOKS], webhooksOnManager()),
    ...grant({ name: "berth-webhooks", namespace }, [WEBHOOKS], WEBHOOKS_IN_NAMESPACE),
    ...(carry ? grant({ name: "berth-carry" }, [RUNTIME], [may(["get"], "", ["secrets", "configmaps"])]) : []),
  ];
}

const runtimeOnWorker = (): PolicyRule[] => [
  ...onJobs(MANAGE),
  may(MANAGE, KUEUE.group, ["workloads"]),
  ...REQUESTS_NODES,
  may(["get", "list"], "", ["pods", "nodes", "resourcequotas", "events"]),
  // The policy allows only dry runs, and the pinning or deletion of Berth's own pods that have no node yet.
  may(["create", "patch", "delete"], "", ["pods"]),
  may(["get"], "", ["pods/log", "namespaces", "serviceaccounts", "persistentvolumeclaims", "configmaps"]),
  // To see that a job's Secrets exist. Whoever may create Jobs in every namespace can mount any of them already.
  may(["get"], "", ["secrets"]),
  may(["get"], "scheduling.k8s.io", ["priorityclasses"]),
  may(["get"], "node.k8s.io", ["runtimeclasses"]),
  ...READS_FOR_JOBS,
  LISTS_DEVICES,
  may(MANAGE, claimTemplates.group, [claimTemplates.plural]),
  ...KARPENTER_KINDS.map((kind) => may(["list"], kind.group, [kind.plural])),
  may(MANAGE, ADMISSION, ["validatingwebhookconfigurations"]),
  onCrds(["get"]),
];

/** Rights on a worker that are granted only on request, each as a role of its own. */
const WORKER_EXTRAS = {
  createNamespaces: { name: "berth-worker-create-namespaces", rules: [may(["create"], "", ["namespaces"])] },
  carry: {
    name: "berth-worker-carry",
    rules: [may(["list", "create", "patch", "delete"], "", ["secrets", "configmaps"])],
  },
  inPlace: {
    name: "berth-worker-in-place",
    rules: [
      may(MANAGE, ADMISSION, ["mutatingwebhookconfigurations"]),
      ...onJobs(["patch"], "/status"),
      may(["patch"], "", ["pods/status"]),
      may(["create"], "", ["events"]),
    ],
  },
  /** For `deploy-crds` with `cluster`. */
  crds: { name: "berth-worker-crds", rules: DEPLOYS_BUNDLES },
};
export type WorkerRbacOptions = { readonly [Extra in keyof typeof WORKER_EXTRAS]?: boolean | undefined };

/** The namespace must exist before these are applied. The policy that narrows the roles comes before them. */
export function workerRbac(namespace: string, options: WorkerRbacOptions = {}): Manifest[] {
  const account = { namespace, name: "berth" };
  const subjects: Subject[] = [{ kind: "ServiceAccount", ...account }, RUNTIME];
  const wanted = new Map(Object.entries(options));
  const extras = Object.entries(WORKER_EXTRAS).filter(([extra]) => wanted.get(extra));
  return [
    toManifest(serviceAccounts, { metadata: account }),
    ...workerPolicy(subjects),
    ...(options.inPlace ? inPlacePolicies(subjects.map(isFrom).join(" || ")) : []),
    ...grant({ name: "berth-worker" }, subjects, runtimeOnWorker()),
    ...extras.flatMap(([, { name, rules }]) => grant({ name }, subjects, rules)),
  ];
}
