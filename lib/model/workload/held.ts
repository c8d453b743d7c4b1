import { nanosToAmount, toNanos } from "../api/quantity.ts";
import type { Admission, Workload } from "../api/workload.ts";
import { isElastic } from "../jobs/elastic.ts";

/** For each pod set, what the admission granted, less the share of the pods that will not be needed again. */
export function heldPodSets({ metadata, spec, status }: Workload, admission: Admission) {
  return admission.podSetAssignments.map(({ name, flavors = {}, resourceUsage = {}, count }) => {
    const asked = spec.podSets.find((each) => each.name === name)?.count ?? count ?? 1;
    const granted = count ?? asked;
    const done = status?.reclaimablePods?.find((each) => each.name === name)?.count ?? 0;
    // An elastic job may ask for fewer pods than it still has.
    const needed = isElastic({ metadata }) ? granted : Math.max(0, asked - done);
    const scaled = (amount: bigint) =>
      needed < granted ? (amount * BigInt(needed) + BigInt(granted - 1)) / BigInt(granted) : amount;
    const usage = Object.entries(resourceUsage).map(([resource, value]): [string, bigint] => {
      const amount = nanosToAmount(resource, toNanos(value) ?? 0n);
      return [resource, scaled(amount > 0n ? amount : 0n)];
    });
    return { name, count: Math.min(needed, granted), flavors, usage: Object.fromEntries(usage) };
  });
}
