import { all } from "../../../clients/async.ts";
import { ignoring } from "../../../clients/kube/errors.ts";
import { type NodeShape, workerClusters } from "../../../model/api/berth.ts";
import {
  admissionChecks,
  clusterQueues,
  localQueues,
  multiKueueClusters,
  multiKueueConfigs,
  resourceFlavors,
} from "../../../model/api/kueue.ts";
import { apiVersionOf, type Draft, objectMeta, type Resource } from "../../../model/api/meta.ts";
import { KUEUE } from "../../../model/api/names.ts";
import { formatAmount, toAmount } from "../../../model/api/quantity.ts";
import { openManager } from "../connect.ts";
import type { ChangeOptions } from "../options.ts";
import { isForPrograms, print } from "../output/format.ts";
import { warn } from "../output/text.ts";
import { type Outcome, outcome, report } from "./changes.ts";

export async function init(options: ChangeOptions & { readonly name: string }): Promise<void> {
  const { manager, namespace } = openManager(options);
  const [clusters, records] = await all([manager.listMetadata(multiKueueClusters), manager.list(workerClusters)]);
  const workers = clusters.map(({ name }) => name);
  if (!workers.length) throw new Error("The manager has no workers. Add one with `berth join CONTEXT`.");
  const shapes = workers.flatMap((name) => {
    const found = records.items.find(({ metadata }) => metadata.name === name)?.status?.nodeShapes ?? [];
    if (!found.length) warn(`${name} reports no nodes, so it adds nothing to the quota.`);
    return found;
  });

  const objects = starterQueues({ workers, shapes }, namespace, options.name);
  const outcomes: Outcome[] = [];
  for (const { type, draft } of objects) {
    const made = await ignoring([409], manager.create(type, draft));
    outcomes.push(outcome(type, objectMeta.parse(draft.metadata), made ? "created" : "exists, and is left as it is"));
  }
  const items = objects.map(({ type, draft }) => ({ apiVersion: apiVersionOf(type), kind: type.kind, ...draft }));
  if (isForPrograms(options)) return print(options, { apiVersion: "v1", kind: "List", items }, () => "");
  await report(options, outcomes);
  if (!options.dryRun) console.log(`To queue a job in ${namespace}, label it ${KUEUE.queueName}=${options.name}.`);
}

/** `berth join` adds each new worker to the MultiKueueConfig of this name, if there is one. */
export const ALL_WORKERS = "all-workers";
const DISPATCH = "dispatch";
const GENERAL = "general";
const MEBIBYTE = 2n ** 20n;

interface Flavor {
  readonly name: string;
  readonly spec: object;
  readonly quota: readonly { readonly name: string; readonly nominalQuota: string }[];
}

const has = ({ allocatable }: NodeShape, resource: string) => toAmount(resource, allocatable[resource] ?? 0) > 0n;
const resourcesOf = (shape: NodeShape) => Object.keys(shape.allocatable).filter((name) => has(shape, name));
const isDevice = (resource: string) => resource.includes("/");
const barriersOf = ({ taints = [] }: NodeShape) => taints.filter(({ effect }) => effect !== "PreferNoSchedule");

function quotaOf(shapes: readonly NodeShape[], name: string) {
  const total = shapes.reduce((sum, { free, count }) => sum + toAmount(name, free[name] ?? 0) * BigInt(count), 0n);
  return { name, nominalQuota: formatAmount(name, /memory|storage/.test(name) ? total - (total % MEBIBYTE) : total) };
}

/** One for each product where every node names its own, as NVIDIA's labels do. It tolerates its nodes' taints. */
function deviceFlavors(all: readonly NodeShape[], resource: string): Flavor[] {
  const shapes = all.filter((shape) => has(shape, resource));
  const label = `${resource}.product`;
  const isLabelled = shapes.every(({ labels }) => labels?.[label]);
  return [...Map.groupBy(shapes, ({ labels }) => (isLabelled ? labels?.[label] : undefined))].map(
    ([product, alike]) => {
      const keys = new Set(alike.flatMap(barriersOf).map(({ key }) => key));
      const tolerations = [...keys]
        .filter((key) => !key.startsWith("node.kubernetes.io/"))
        .map((key) => ({ key, operator: "Exists" }));
      return {
        name: (product ?? resource).toLowerCase().replace(/[^a-z0-9]+/g, "-"),
        spec: { ...(product && { nodeLabels: { [label]: product } }), ...(tolerations.length && { tolerations }) },
        quota: [quotaOf(alike, resource)],
      };
    },
  );
}

/** A tainted node without a device is kept for something else, and is left out. */
function flavorGroups(all: readonly NodeShape[]): Flavor[][] {
  const shapes = all.filter((shape) => !barriersOf(shape).length || resourcesOf(shape).some(isDevice));
  const resources = [...new Set(shapes.flatMap(resourcesOf))].filter((name) => name !== "pods").sort();
  const general = resources.filter((name) => !isDevice(name)).map((name) => quotaOf(shapes, name));
  const devices = resources.filter(isDevice).map((name) => deviceFlavors(shapes, name));
  return general.length ? [[{ name: GENERAL, spec: {}, quota: general }], ...devices] : [];
}

/** One queue that may use all that is free on the workers' nodes, in the order in which to create the objects. */
export function starterQueues(
  { workers, shapes }: { readonly workers: readonly string[]; readonly shapes: readonly NodeShape[] },
  namespace: string,
  name: string,
): { type: Resource; draft: Draft }[] {
  const groups = flavorGroups(shapes);
  if (!groups.length)
    throw new Error(
      "No worker reports a node that jobs could use, so there is nothing to size a queue from. Run `berth doctor`.",
    );
  const resourceGroups = groups.map((flavors) => ({
    coveredResources: flavors[0]?.quota.map((each) => each.name),
    flavors: flavors.map((flavor) => ({ name: flavor.name, resources: flavor.quota })),
  }));
  const parameters = { apiGroup: KUEUE.group, kind: multiKueueConfigs.kind, name: ALL_WORKERS };
  const object = (type: Resource, named: string, spec: object) => ({
    type,
    draft: { metadata: { name: named, ...(type.namespaced && { namespace }) }, spec },
  });
  return [
    object(multiKueueConfigs, ALL_WORKERS, { clusters: workers }),
    object(admissionChecks, DISPATCH, { controllerName: KUEUE.multiKueue, parameters }),
    ...groups.flat().map((flavor) => object(resourceFlavors, flavor.name, flavor.spec)),
    object(clusterQueues, name, {
      namespaceSelector: {},
      admissionChecksStrategy: { admissionChecks: [{ name: DISPATCH }] },
      resourceGroups,
    }),
    object(localQueues, name, { clusterQueue: name }),
  ];
}
