import { all } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring, isRefusal } from "../../clients/kube/errors.ts";
import { type NodeClass, type NodePool, nodeClaims, nodeClassKindOf, nodePools } from "../../model/api/autoscalers.ts";
import type { Pool } from "../../model/api/capacity.ts";
import type { Node } from "../../model/api/core.ts";
import { apiVersionOf, type Resource, type ResourceType } from "../../model/api/meta.ts";
import { messageOf } from "../../model/api/problems.ts";
import { karpenterPools, launchesOf, openNodes } from "../../scheduling/autoscalers/karpenter.ts";
import { type Launch, unknownPool } from "../../scheduling/autoscalers/launch.ts";

export interface KarpenterSurvey {
  readonly pools: readonly Pool[];
  readonly launches: readonly Launch[];
  /** The cluster's nodes, without those that count as launching. */
  readonly nodes: readonly Node[];
  readonly isOnEc2: boolean;
  /** The kinds that the cluster serves and Berth may not list. */
  readonly forbidden: readonly ResourceType[];
}

const autoscaler = "Karpenter";
const LIST_MS = 15_000;

/** Everyone may ask this, whereas a list is forbidden whether its kind exists or not. */
const isServed = async (client: KubeClient): Promise<boolean> =>
  (await ignoring([403, 404], client.json("GET", `/apis/${apiVersionOf(nodePools)}`))) !== undefined;

async function readClasses(client: KubeClient, pools: readonly NodePool[]) {
  const kinds = new Set(pools.flatMap((pool) => nodeClassKindOf(pool) ?? []));
  const forbidden: ResourceType[] = [];
  const read = (kind: Resource<NodeClass>) =>
    client.list(kind).then(
      ({ items }) => items,
      (error: unknown) => {
        if (isRefusal(error, 403)) forbidden.push(kind);
        return isRefusal(error, 404) ? [] : messageOf(error);
      },
    );
  return {
    classes: new Map(await all([...kinds].map(async (kind) => [kind.group, await read(kind)] as const))),
    forbidden,
  };
}

async function read(client: KubeClient, nodes: readonly Node[], nowMs: number): Promise<KarpenterSurvey | undefined> {
  const { items, unreadable = [] } = (await ignoring([404], client.list(nodePools))) ?? {};
  if (!items || items.length + unreadable.length === 0) return undefined;
  const [claims, { classes, forbidden }] = await all([
    ignoring([404], client.list(nodeClaims, { withinMs: LIST_MS })),
    readClasses(client, items),
  ]);
  const karpenter = { nodePools: items, claims: claims?.items ?? [], classes };
  const launches = launchesOf(karpenter, nodes, nowMs);
  const pools = [
    ...karpenterPools(karpenter, launches, nowMs),
    ...unreadable.map(({ metadata: { name }, problem }) => unknownPool({ name, autoscaler }, problem)),
  ];
  return { pools, launches, nodes: openNodes(karpenter, launches, nodes), isOnEc2: classes.size > 0, forbidden };
}

/** `before` are its pools at the last look. Without the right to read them, a cluster counts as one that has none. */
export async function readKarpenter(
  client: KubeClient,
  nodes: readonly Node[],
  before: readonly Pool[],
  nowMs: number,
): Promise<KarpenterSurvey> {
  const none = { pools: [], launches: [], nodes, isOnEc2: false, forbidden: [] };
  try {
    return (await read(client, nodes, nowMs)) ?? none;
  } catch (error) {
    if (!before.length && !(await isServed(client))) return none;
    if (isRefusal(error, 403)) return { ...none, forbidden: [nodePools, nodeClaims] };
    const known = before.length ? before : [{ name: "karpenter", autoscaler } as const];
    return { ...none, pools: known.map((pool) => unknownPool(pool, messageOf(error))) };
  }
}
