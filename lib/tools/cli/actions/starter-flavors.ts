import type { NodeShape } from "../../../model/api/berth.ts";
import { formatAmount, toAmount } from "../../../model/api/quantity.ts";
import { HOSTNAME } from "../../../model/topology/request.ts";

const GENERAL = "general";
const MEBIBYTE = 2n ** 20n;

export interface Flavor {
  readonly name: string;
  readonly spec: object;
  readonly quota: readonly { readonly name: string; readonly nominalQuota: string }[];
}

const has = ({ allocatable }: NodeShape, resource: string) => toAmount(resource, allocatable[resource] ?? 0) > 0n;
const resourcesOf = (shape: NodeShape) => Object.keys(shape.allocatable).filter((name) => has(shape, name));
const isDevice = (resource: string) => resource.includes("/");
const barriersOf = ({ taints = [] }: NodeShape) => taints.filter(({ effect }) => effect !== "PreferNoSchedule");
const hasDevice = (shape: NodeShape) => resourcesOf(shape).some(isDevice);
/** A tainted node without a device is kept for something else. */
const isForJobs = (shape: NodeShape) => !barriersOf(shape).length || hasDevice(shape);
const quotaResourcesOf = (shapes: readonly NodeShape[]) =>
  [...new Set(shapes.flatMap(resourcesOf))].filter((name) => name !== "pods").sort();
const toName = (text: string) => text.toLowerCase().replace(/[^a-z0-9]+/g, "-");

function tolerating(shapes: readonly NodeShape[]) {
  const tolerations = [...new Set(shapes.flatMap(barriersOf).map(({ key }) => key))]
    .filter((key) => !key.startsWith("node.kubernetes.io/"))
    .map((key) => ({ key, operator: "Exists" }));
  return tolerations.length ? { tolerations } : {};
}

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
    ([product, alike]) => ({
      name: toName(product ?? resource),
      spec: { ...(product && { nodeLabels: { [label]: product } }), ...tolerating(alike) },
      quota: [quotaOf(alike, resource)],
    }),
  );
}

export function flavorGroups(all: readonly NodeShape[]): Flavor[][] {
  const shapes = all.filter(isForJobs);
  const resources = quotaResourcesOf(shapes);
  const general = resources.filter((name) => !isDevice(name)).map((name) => quotaOf(shapes, name));
  const devices = resources.filter(isDevice).map((name) => deviceFlavors(shapes, name));
  return general.length ? [[{ name: GENERAL, spec: {}, quota: general }], ...devices] : [];
}

const INSTANCE_TYPE = "node.kubernetes.io/instance-type";
const layer = (number: number) => `topology.k8s.aws/network-node-layer-${number}`;
/** Widest first. Every instance type that reports its place in EC2's network has these. */
const EKS_LEVELS = ["topology.kubernetes.io/zone", layer(1), layer(2), layer(3)];
/** Those that only some instance types have, by what they add to the Topology's name. */
const FINER_LEVELS = Object.entries({ "layer-4": layer(4), ultraserver: "topology.k8s.aws/ultraserver-id" });

const carries = ({ labels = {}, varyingLabels = [] }: NodeShape, label: string) =>
  label in labels || varyingLabels.includes(label);

/**
 * One resource group, with a topology flavor for each instance type whose nodes have EKS's network labels. Those
 * without devices come first, so that a job which needs none leaves the others free.
 */
export function networkFlavors(all: readonly NodeShape[]) {
  const shapes = all.filter(
    (shape) => isForJobs(shape) && shape.labels?.[INSTANCE_TYPE] && EKS_LEVELS.every((level) => carries(shape, level)),
  );
  const resources = quotaResourcesOf(shapes);
  shapes.sort((a, b) => Number(hasDevice(a)) - Number(hasDevice(b)));
  return [...Map.groupBy(shapes, ({ labels }) => labels?.[INSTANCE_TYPE] ?? "")].map(([type, alike]) => {
    const finer = FINER_LEVELS.filter(([, level]) => alike.every((shape) => carries(shape, level)));
    const topologyName = ["eks", ...finer.map(([name]) => name)].join("-");
    return {
      name: `${toName(type)}-topology`,
      spec: { topologyName, nodeLabels: { [INSTANCE_TYPE]: type }, ...tolerating(alike) },
      quota: resources.map((resource) => quotaOf(alike, resource)),
      levels: [...EKS_LEVELS, ...finer.map(([, level]) => level), HOSTNAME],
    };
  });
}
