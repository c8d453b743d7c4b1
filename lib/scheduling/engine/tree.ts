import type { ClusterQueue } from "../../model/api/kueue/cluster-queue.ts";
import type { Cohort } from "../../model/api/kueue/cohort.ts";
import { OPTION } from "../../model/api/names.ts";
import type { FairStrategy, Snapshot } from "../admission/model.ts";
import { rootlessCohorts } from "./cohort-cycles.ts";
import { type Account, accountOf, addQuota, charge } from "./quota.ts";
import { recordShares } from "./share.ts";
import { NO_QUOTA, type StatedQuota, statedQuota } from "./stated-quota.ts";
import { type Tenant, Tenants, tenantOf } from "./tenants.ts";

/** What the queues under one root have in common. A queue without a cohort is a tree of its own. */
export interface Tree {
  /** Set where the tree shares fairly. */
  readonly strategies: readonly FairStrategy[] | undefined;
  /** Those that are on their way out. */
  readonly leaving: Tenant[];
  /** Goes up whenever the pass reserves or evicts in the tree. */
  version: number;
  /** Of all its tenants. */
  lowestPriority: number;
}

/** A ClusterQueue or a cohort. */
export interface TreeNode {
  readonly name: string;
  readonly tree: Tree;
  readonly parent: TreeNode | undefined;
  readonly children: TreeNode[];
  readonly stated: StatedQuota;
  readonly accounts: Map<string, Account>;
  /** No other queue may evict the jobs under it. */
  readonly shielded: boolean;
  /** A figure that cannot be read, here or above. */
  readonly problem: string | undefined;
  /** Zero for a queue. */
  height: number;
  queue: Queue | undefined;
  /** No child has a higher share. */
  highestShare: number;
  /** These two are filled in when a share is asked for. */
  share: number | undefined;
  lendable: ReadonlyMap<string, number> | undefined;
}

export interface Queue {
  readonly name: string;
  readonly node: TreeNode;
  readonly spec: ClusterQueue["spec"];
  readonly priority: number;
  /** Why it admits nothing, lends nothing and loses no job. */
  readonly halted: string | undefined;
  readonly tenants: Tenants;
}

export interface Forest {
  readonly queues: ReadonlyMap<string, Queue>;
  readonly cohorts: ReadonlyMap<string, TreeNode>;
}

function plant(
  name: string,
  kind: string,
  object: ClusterQueue | Cohort | undefined,
  above: TreeNode | Tree,
): TreeNode {
  const parent = "tree" in above ? above : undefined;
  const stated = object ? statedQuota(object) : NO_QUOTA;
  const node: TreeNode = {
    name,
    tree: "tree" in above ? above.tree : above,
    parent,
    children: [],
    stated,
    accounts: new Map(),
    shielded: parent?.shielded || object?.metadata.annotations?.[OPTION.reclaimable] === "false",
    problem: stated.problem ? `${kind} ${name} admits nothing: ${stated.problem}. Correct it.` : parent?.problem,
    height: 0,
    queue: undefined,
    highestShare: 0,
    share: undefined,
    lendable: undefined,
  };
  parent?.children.push(node);
  for (let at = node; at.parent && at.parent.height <= at.height; at = at.parent) at.parent.height = at.height + 1;
  return node;
}

function fund(node: TreeNode): void {
  for (const { flavor, resource, nominal } of node.stated.quotas.values()) {
    addQuota(accountOf(node, flavor, resource), nominal);
  }
}

function newTree({ fairSharing }: Snapshot, root?: Cohort): Tree {
  const stated = root?.metadata.annotations?.[OPTION.fairSharing];
  const fair = stated === "true" || (stated !== "false" && fairSharing.enabled);
  return {
    strategies: fair ? fairSharing.strategies : undefined,
    leaving: [],
    version: 0,
    lowestPriority: Number.POSITIVE_INFINITY,
  };
}

function queuePriority({ metadata }: ClusterQueue): number {
  const priority = Number(metadata.annotations?.[OPTION.queuePriority] ?? 0);
  return Number.isSafeInteger(priority) ? priority : 0;
}

/** The quota trees of a snapshot, charged with what its holders use. */
export function buildForest(snapshot: Snapshot): Forest {
  const objects = new Map(snapshot.cohorts.map((cohort) => [cohort.metadata.name, cohort]));
  const rootless = rootlessCohorts(snapshot.cohorts);
  const cohorts = new Map<string, TreeNode>();
  const cohortNode = (name: string | undefined): TreeNode | undefined => {
    if (!name || rootless.has(name)) return undefined;
    const known = cohorts.get(name);
    if (known) return known;
    const object = objects.get(name);
    const node = plant(name, "Cohort", object, cohortNode(object?.spec.parentName) ?? newTree(snapshot, object));
    cohorts.set(name, node);
    fund(node);
    return node;
  };
  for (const name of objects.keys()) cohortNode(name);

  const queues = new Map<string, Queue>();
  for (const object of snapshot.queues) {
    const { name } = object.metadata;
    const { spec } = object;
    const node = plant(name, "ClusterQueue", object, cohortNode(spec.cohortName) ?? newTree(snapshot));
    let halted = node.problem;
    if (rootless.has(spec.cohortName ?? "")) {
      halted = `ClusterQueue ${name} admits nothing: the parents of its cohort ${spec.cohortName} form a cycle. Correct their parentName.`;
    } else if (snapshot.inactiveQueues.has(name)) {
      halted ??= `ClusterQueue ${name} is inactive. Its Active condition says why.`;
    }
    node.queue = { name, node, spec, priority: queuePriority(object), halted, tenants: new Tenants() };
    queues.set(name, node.queue);
    fund(node);
  }

  for (const holder of snapshot.holders) {
    const queue = queues.get(holder.queue);
    if (!queue) continue;
    const tenant = tenantOf(queue, holder);
    charge(tenant.claim);
    queue.tenants.add(tenant);
    if (holder.evicted) queue.node.tree.leaving.push(tenant);
  }
  for (const { node } of queues.values()) recordShares(node);
  return { queues, cohorts };
}
