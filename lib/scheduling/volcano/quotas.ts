import type { ClusterQueue, ResourceGroup } from "../../model/api/kueue.ts";
import { type Amounts, formatAmount, toAmount } from "../../model/api/quantity.ts";
import type { Queue } from "../../model/api/volcano.ts";
import { SHARED_NAME } from "./projected.ts";
import { isResourceName, QUOTA_FIELDS, quotaOf } from "./quota-fields.ts";
import { type Share, shareOut, sum } from "./shares.ts";
import { nameOf, type QueueTree } from "./tree.ts";

/** Kueue admits no resource that has no quota, so one without a limit gets this much. It fits in 64 bits. */
export const UNLIMITED = 10n ** 18n;

/** Kueue's CRDs allow no more for one flavor. */
const MAX_RESOURCES = 64;
const ALWAYS_COVERED = ["cpu", "memory", "ephemeral-storage"];
const NO_SHARE: Share = { deserved: 0n, guarantee: 0n };

interface Quota {
  readonly nominal: bigint;
  readonly borrowing?: bigint | undefined;
  readonly lending?: bigint | undefined;
}

export const quotasIn = (groups: readonly ResourceGroup[] = []) =>
  groups.flatMap(({ flavors }) => flavors.flatMap(({ resources }) => resources));

/** The quota of every Queue of a tree, in Kueue's terms. */
export class Quotas {
  readonly #tree: QueueTree;
  readonly #sharesByResource: ReadonlyMap<string, ReadonlyMap<string, Share>>;

  /** `requested` are the resources that jobs ask for. */
  constructor(tree: QueueTree, pool: Amounts, requested: Iterable<string>) {
    const named = tree.queues.flatMap((queue) => QUOTA_FIELDS.flatMap((field) => Object.keys(quotaOf(queue, field))));
    // Where there are too many, the earlier of these lists win.
    const lists = [ALWAYS_COVERED, named, Object.keys(pool), [...requested]];
    const wanted = new Set(lists.flatMap((list) => list.toSorted()).filter(isResourceName));
    const covered = [...wanted].slice(0, MAX_RESOURCES).sort();
    this.#tree = tree;
    this.#sharesByResource = new Map(covered.map((name) => [name, shareOut(tree, name, pool[name] ?? UNLIMITED)]));
  }

  /** For a Queue's ClusterQueue or Cohort. A Cohort's quota adds to its children's, so it holds only the rest. */
  groupsOf(queue: Queue): ResourceGroup[] {
    const isRoot = queue === this.#tree.root;
    const capabilities = isRoot ? {} : quotaOf(queue, "capability");
    return this.#groups((resource) => {
      const { deserved, guarantee } = this.#shareOf(queue, resource);
      const handedDown = sum(this.#tree.childrenOf(queue).map((child) => this.#shareOf(child, resource).deserved));
      const capability = capabilities[resource];
      return {
        nominal: deserved - handedDown,
        borrowing: capability === undefined ? undefined : capability - deserved,
        lending: guarantee && !isRoot ? deserved - guarantee : undefined,
      };
    });
  }

  /** For a ClusterQueue that outlives its Queue: the ceiling that it had, and nothing of its own. */
  groupsOfLeftover({ spec }: ClusterQueue): ResourceGroup[] {
    return this.#groups((resource) => {
      const { nominalQuota = 0, borrowingLimit } = quotasIn(spec.resourceGroups).find((q) => q.name === resource) ?? {};
      if (borrowingLimit === undefined) return { nominal: 0n };
      return { nominal: 0n, borrowing: toAmount(resource, nominalQuota) + toAmount(resource, borrowingLimit) };
    });
  }

  /** Where a Queue gets less than it states. */
  shortfallsOf(queue: Queue): string[] {
    return (["guarantee", "deserved"] as const).flatMap((field) =>
      Object.entries(quotaOf(queue, field)).flatMap(([resource, stated]) => {
        const granted = this.#shareOf(queue, resource)[field];
        if (granted >= stated) return [];
        return [`${formatAmount(resource, granted)} of the ${formatAmount(resource, stated)} ${resource} in ${field}`];
      }),
    );
  }

  #shareOf(queue: Queue, resource: string): Share {
    return this.#sharesByResource.get(resource)?.get(nameOf(queue)) ?? NO_SHARE;
  }

  #groups(quotaFor: (resource: string) => Quota): ResourceGroup[] {
    const coveredResources = [...this.#sharesByResource.keys()];
    const resources = coveredResources.map((name) => {
      const { nominal, borrowing, lending } = quotaFor(name);
      return {
        name,
        nominalQuota: formatAmount(name, nominal),
        ...(borrowing !== undefined && { borrowingLimit: formatAmount(name, borrowing) }),
        ...(lending !== undefined && { lendingLimit: formatAmount(name, lending) }),
      };
    });
    return [{ coveredResources, flavors: [{ name: SHARED_NAME, resources }] }];
  }
}
