import { checkVerdict } from "../../../controllers/reconcile-cluster/check-status.ts";
import { workerClusters } from "../../../model/api/berth.ts";
import { conditionOf, type Verdict, withVerdicts } from "../../../model/api/conditions.ts";
import { type Node, namespaces, nodes, type Pod, pods } from "../../../model/api/core.ts";
import {
  admissionChecks,
  multiKueueClusters,
  multiKueueConfigs,
  provisioningRequestConfigs,
} from "../../../model/api/kueue.ts";
import { MARK } from "../../../model/api/names.ts";
import { isDispatchCheck } from "../../../model/jobs/route.ts";
import { activityOf, isProvisioningCheck, withConfig } from "../../../model/provisioning/check.ts";
import { nodeShapes } from "../../../scheduling/nodes/capacity.ts";
import type { Entry } from "./manifests.ts";
import type { ManifestStore } from "./store.ts";

// What a running Berth would have found out for itself. Each function gives a note on what it had to assume.

const assumed = (type: string): Verdict => ({ type, holds: true, reason: "Assumed", message: "The plan assumes so." });

export function assumeNamespaces(store: ManifestStore, entries: readonly Entry[]): void {
  const named = entries.flatMap(({ kind, object: { metadata } }) =>
    kind.resource === namespaces ? metadata.name : (metadata.namespace ?? []),
  );
  for (const name of new Set(named)) {
    const { metadata } = store.find(namespaces, { name }) ?? namespaces.schema.parse({ metadata: { name } });
    store.put(namespaces, {
      metadata: { ...metadata, labels: { ...metadata.labels, "kubernetes.io/metadata.name": name } },
    });
  }
}

function shapesFrom(entries: readonly Entry[]) {
  const ready = (node: Node): Node => ({
    ...node,
    status: { ...node.status, conditions: node.status?.conditions ?? [{ type: "Ready", status: "True" }] },
  });
  const isUnmanaged = ({ metadata }: Pod) => !metadata.labels?.[MARK.manager];
  const own = entries.flatMap(({ kind, object }) => (kind.resource === nodes ? ready(nodes.schema.parse(object)) : []));
  const others = entries.flatMap(({ kind, object }) => (kind.resource === pods ? pods.schema.parse(object) : []));
  return nodeShapes(own, others.filter(isUnmanaged), "");
}

/** `onWorkers` are the Nodes and Pods that were given for a worker. */
export function assumeWorkers(store: ManifestStore, onWorkers: readonly Entry[], nowMs: number): string[] {
  const measured = Map.groupBy(onWorkers, ({ file }) => file.cluster ?? "");
  const described = [...store.all(multiKueueClusters), ...store.all(workerClusters)].map(
    ({ metadata }) => metadata.name,
  );
  // Files that describe some workers describe all, so a name that is only listed is then a mistake worth seeing.
  const listed = described.length ? [] : store.all(multiKueueConfigs).flatMap(({ spec }) => spec.clusters);
  const boundless: string[] = [];
  for (const name of new Set([...described, ...listed, ...measured.keys()])) {
    const key = { metadata: { name } };
    const worker = store.find(workerClusters, { name }) ?? workerClusters.schema.parse(key);
    const cluster = store.find(multiKueueClusters, { name }) ?? multiKueueClusters.schema.parse(key);
    if (!conditionOf(cluster, "Active"))
      store.put(multiKueueClusters, {
        ...cluster,
        status: { conditions: withVerdicts([], [assumed("Active")], nowMs) },
      });
    const given = measured.get(name);
    const status = {
      conditions: withVerdicts([], [assumed("Reachable")], nowMs),
      ...worker.status,
      ...(given && { nodeShapes: shapesFrom(given) }),
    };
    store.put(workerClusters, { ...worker, status });
    if (!status.nodeShapes) boundless.push(name);
  }
  const hasIdleNodes = store.all(nodes).length > 0 && store.all(multiKueueClusters).length > 0;
  return [
    ...(boundless.length ? [`The nodes of ${boundless.join(", ")} are not known, so any job fits there.`] : []),
    ...(hasIdleNodes
      ? ["The Nodes in these files count as the manager's. Give a worker's with --nodes WORKER=FILE."]
      : []),
  ];
}

export function assumeChecks(store: ManifestStore, nowMs: number): string[] {
  return store.all(admissionChecks).flatMap((check) => {
    const isOwn = isDispatchCheck(check);
    const provisions = isProvisioningCheck(check);
    const verdict = isOwn
      ? checkVerdict(check, store.all(multiKueueConfigs), store.all(multiKueueClusters))
      : provisions
        ? activityOf(withConfig(check, store.all(provisioningRequestConfigs)))
        : assumed("Active");
    if (isOwn || provisions || !conditionOf(check, "Active"))
      store.put(admissionChecks, { ...check, status: { conditions: withVerdicts([], [verdict], nowMs) } });
    return isOwn || !verdict.holds ? [] : `AdmissionCheck ${check.metadata.name} is taken to pass every job.`;
  });
}
