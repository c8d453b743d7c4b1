import { parse } from "@marcbachmann/cel-js";
import type { Node, Pod } from "../../model/api/core.ts";
import {
  type Device,
  type DeviceClass,
  deviceResource,
  type ResourceClaim,
  type ResourceSlice,
} from "../../model/api/devices.ts";
import { podRequests } from "../requests/requests.ts";

// A DRA driver lists devices in ResourceSlices, and not on its nodes. Here they become resources like any other.

export interface DeviceObjects {
  readonly classes: readonly DeviceClass[];
  readonly slices: readonly ResourceSlice[];
  readonly claims: readonly ResourceClaim[];
}

/** What a selector sees as `device`. An attribute without a domain is in the driver's. */
function describe(driver: string, { attributes = {} }: Device) {
  const byDomain = new Map<string, Map<string, unknown>>([[driver, new Map()]]);
  for (const [key, { int, bool, string, version }] of Object.entries(attributes)) {
    const [name = "", domain = driver] = key.split("/").reverse();
    const value = int === undefined ? (bool ?? string ?? version) : BigInt(int);
    byDomain.set(domain, (byDomain.get(domain) ?? new Map()).set(name, value));
  }
  return { driver, attributes: byDomain };
}

/** A selector that cannot be worked out here, such as one on capacity, rules nothing out. */
function matcherOf({ spec }: DeviceClass): (device: ReturnType<typeof describe>) => boolean {
  const tests = (spec.selectors ?? []).flatMap(({ cel }) => {
    try {
      return cel ? [parse(cel.expression)] : [];
    } catch {
      return [];
    }
  });
  return (device) =>
    tests.every((test) => {
      try {
        return test({ device }) !== false;
      } catch {
        return true;
      }
    });
}

type Counts = Record<string, number>;

function add(counts: Counts, resources: readonly string[]): Counts {
  for (const resource of resources) counts[resource] = (counts[resource] ?? 0) + 1;
  return counts;
}

const idOf = (driver: string, pool: string, device: string) => `${driver}/${pool}/${device}`;

/** The nodes with their devices as allocatable, and the pods with those that they were given as overhead. */
export function withDevices(nodes: readonly Node[], pods: readonly Pod[], { classes, slices, claims }: DeviceObjects) {
  const matchers = classes.map((each) => ({
    matches: matcherOf(each),
    resources: [deviceResource(each.metadata.name), each.spec.extendedResourceName ?? []].flat(),
  }));
  const pools = Map.groupBy(slices, ({ spec }) => `${spec.driver}/${spec.pool.name}`);
  const current = [...pools.values()].flatMap((all) => {
    const generation = Math.max(...all.map(({ spec }) => spec.pool.generation));
    return all.filter(({ spec }) => spec.pool.generation === generation);
  });
  const resourcesOf = new Map<string, string[]>();
  /** Under undefined are those that are attached to no one node. */
  const byNode = new Map<string | undefined, Counts>();
  for (const { spec } of current) {
    for (const device of spec.devices ?? []) {
      const described = describe(spec.driver, device);
      const resources = [...new Set(matchers.flatMap((each) => (each.matches(described) ? each.resources : [])))];
      const node = device.nodeName ?? spec.nodeName;
      resourcesOf.set(idOf(spec.driver, spec.pool.name, device.name), resources);
      byNode.set(node, add(byNode.get(node) ?? {}, resources));
    }
  }
  const byPod = new Map<string, Counts>();
  for (const { status } of claims) {
    const [{ uid = "" } = {}] = status?.reservedFor ?? [];
    for (const { driver, pool, device } of status?.allocation?.devices?.results ?? [])
      byPod.set(uid, add(byPod.get(uid) ?? {}, resourcesOf.get(idOf(driver, pool, device)) ?? []));
  }
  return {
    nodes: nodes.map((node): Node => {
      const own = node.status?.allocatable;
      const devices = { ...byNode.get(undefined), ...byNode.get(node.metadata.name) };
      return own ? { ...node, status: { ...node.status, allocatable: { ...own, ...devices } } } : node;
    }),
    pods: pods.map((pod): Pod => {
      const held = byPod.get(pod.metadata.uid);
      if (!held) return pod;
      // One that asked by an extended resource's name is counted under that already.
      const unasked = Object.entries(held).filter(([resource]) => !podRequests(pod.spec)[resource]);
      return { ...pod, spec: { ...pod.spec, overhead: { ...pod.spec.overhead, ...Object.fromEntries(unasked) } } };
    }),
  };
}
