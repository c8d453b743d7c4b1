import type { ClusterQueue } from "../../model/api/kueue/cluster-queue.ts";
import type { Cohort } from "../../model/api/kueue/cohort.ts";
import { nanosToAmount, type Quantity, toNanos } from "../../model/api/quantity.ts";
import { accountKey } from "./quota.ts";

export interface Quota {
  readonly flavor: string;
  readonly resource: string;
  readonly nominal: bigint;
  readonly borrowingLimit: bigint | undefined;
  readonly lendingLimit: bigint | undefined;
}

/** The figures that one ClusterQueue or Cohort states. One that cannot be read counts as zero. */
export interface StatedQuota {
  readonly quotas: ReadonlyMap<string, Quota>;
  readonly weight: number;
  readonly problem?: string | undefined;
}

export const NO_QUOTA: StatedQuota = { quotas: new Map(), weight: 1 };

function read({ spec }: ClusterQueue | Cohort): StatedQuota {
  let problem: string | undefined;
  const nanosOf = (value: Quantity, field: string): bigint => {
    const nanos = toNanos(value);
    if (nanos !== undefined && nanos >= 0n) return nanos;
    problem ??= `its ${field} is ${JSON.stringify(String(value).slice(0, 40))}, which is not a quantity of zero or more`;
    return 0n;
  };
  const quotas = new Map<string, Quota>();
  for (const { name: flavor, resources } of spec.resourceGroups?.flatMap((group) => group.flavors) ?? []) {
    for (const { name: resource, nominalQuota, borrowingLimit, lendingLimit } of resources) {
      const amount = (value: Quantity, field: string) =>
        nanosToAmount(resource, nanosOf(value, `${field} for ${resource} in flavor ${flavor}`));
      quotas.set(accountKey(flavor, resource), {
        flavor,
        resource,
        nominal: amount(nominalQuota, "nominalQuota"),
        borrowingLimit: borrowingLimit === undefined ? undefined : amount(borrowingLimit, "borrowingLimit"),
        lendingLimit: lendingLimit === undefined ? undefined : amount(lendingLimit, "lendingLimit"),
      });
    }
  }
  const weight = Number(nanosOf(spec.fairSharing?.weight ?? 1, "fairSharing.weight")) / 1e9;
  return { quotas, weight, problem };
}

const known = new WeakMap<ClusterQueue | Cohort, StatedQuota>();

export function statedQuota(object: ClusterQueue | Cohort): StatedQuota {
  const stated = known.get(object) ?? read(object);
  known.set(object, stated);
  return stated;
}
