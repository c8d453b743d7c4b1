import { crc32, gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import type { NodeSlice } from "../../model/api/berth.ts";
import { instanceType } from "../../model/api/capacity.ts";
import { shortHash, stringMap } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";
import { taint } from "../../model/api/pod.ts";
import type { Amounts } from "../../model/api/quantity.ts";
import { remembered } from "../../model/memo.ts";
import type { NamedNode } from "./capacity.ts";
import { labelVariety } from "./merge-nodes.ts";

// A cluster's nodes are spread over NodeSlices by a hash of their names, so that a change rewrites only its own slice.

const USUAL_NODES_IN_A_SLICE = 320;
/** A third of what etcd takes in one request. */
const MAX_SLICE_LENGTH = 512 * 1024;
const MAX_SLICES = 1024;
/** A label with more values than this is stored with each node, and any other once for all nodes of a kind. */
const MAX_SHARED_VALUES = 8;

const amounts = z.record(z.string(), z.number());

const sizes = z.object({
  known: z.array(instanceType),
  isComplete: z.boolean(),
  /** When EC2 last answered, and a digest of the region and the requirements for which its sizes were kept. */
  answered: z.object({ question: z.string(), atMs: z.number() }).optional(),
});
export type StoredSizes = z.infer<typeof sizes>;

const content = z.object({
  format: z.literal(1),
  kinds: z.array(z.object({ labels: stringMap, taints: z.array(taint), allocatable: amounts })),
  /** In the first slice only. */
  sizes: sizes.optional(),
  nodes: z.array(
    z.object({
      name: z.string(),
      /** Its index in `kinds`. */
      kind: z.int(),
      labels: stringMap,
      /** Absent if all of it is. */
      free: amounts.optional(),
      /** What Berth's pods use of it, by the UID of their Workload. */
      own: z.record(z.string(), amounts).optional(),
    }),
  ),
});
export type SliceContent = z.infer<typeof content>;

const inKeyOrder = <T>(entries: Iterable<readonly [string, T]>): Record<string, T> =>
  Object.fromEntries([...entries].sort(([a], [b]) => (a < b ? -1 : 1)));

const toNumbers = (list: Amounts) => inKeyOrder(Object.entries(list).map(([name, amount]) => [name, Number(amount)]));

/** Equal for equal nodes, whatever their order. */
function encode(members: readonly NamedNode[], sizes: SliceContent["sizes"]): string {
  const variety = labelVariety(members);
  const isShared = ([key]: [string, string]) => (variety.get(key) ?? 0) <= MAX_SHARED_VALUES;
  const kinds: SliceContent["kinds"] = [];
  const indexes = new Map<string, number>();
  const nodes = members
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ name, labels, taints, allocatable, free, own }) => {
      const shared = inKeyOrder(Object.entries(labels).filter(isShared));
      const kind = { labels: shared, taints: [...taints], allocatable: toNumbers(allocatable) };
      const isEmpty = Object.entries(free).every(([resource, amount]) => amount === allocatable[resource]);
      return {
        name,
        kind: remembered(indexes, JSON.stringify(kind), () => kinds.push(kind) - 1),
        labels: inKeyOrder(Object.entries(labels).filter((label) => !isShared(label))),
        free: isEmpty ? undefined : toNumbers(free),
        own: own.length ? inKeyOrder(own.map(({ workloadUid, used }) => [workloadUid, toNumbers(used)])) : undefined,
      };
    });
  return gzipSync(JSON.stringify({ format: 1, kinds, sizes, nodes } satisfies SliceContent)).toString("base64");
}

/** Undefined if it cannot be read, as when a later release wrote it. */
export function decodeSlice({ spec }: NodeSlice): SliceContent | undefined {
  try {
    return content.parse(JSON.parse(gunzipSync(Buffer.from(spec.nodes, "base64")).toString()));
  } catch {
    return undefined;
  }
}

/** A cluster's name may be too long for a label, and the manager's is no valid one. */
const keyOf = (cluster: string): string =>
  `${cluster
    .replaceAll(/[^a-z0-9]+/g, "-")
    .replace(/^-/, "")
    .slice(0, 40)}-${shortHash(cluster)}`;

/** Selects the cluster's NodeSlices. */
export const slicesOf = (cluster: string): string => `${MARK.cluster}=${keyOf(cluster)}`;

export const firstSliceOf = (cluster: string): string => `${keyOf(cluster)}-0`;

/** At least one, so that a cluster without nodes can be told from one that has not been looked at. */
export function toNodeSlices(cluster: string, nodes: readonly NamedNode[], sizes?: SliceContent["sizes"]): NodeSlice[] {
  const key = keyOf(cluster);
  const labels = { [MARK.cluster]: key, [MARK.installedBy]: "berth" };
  for (let count = 2 ** Math.ceil(Math.log2(Math.max(1, nodes.length / USUAL_NODES_IN_A_SLICE))); ; count *= 2) {
    const members = Map.groupBy(nodes, ({ name }) => crc32(name) % count);
    const slices = Array.from({ length: count }, (_, at) => ({
      metadata: { name: `${key}-${at}`, uid: "", resourceVersion: "", labels },
      spec: {
        cluster,
        count: members.get(at)?.length ?? 0,
        nodes: encode(members.get(at) ?? [], at === 0 ? sizes : undefined),
      },
    }));
    if (count >= MAX_SLICES || slices.every(({ spec }) => spec.nodes.length <= MAX_SLICE_LENGTH)) return slices;
  }
}
