import { displayName } from "../../model/api/meta.ts";
import { formatAmount } from "../../model/api/quantity.ts";
import type { Candidate } from "../admission/model.ts";
import { amountAt, combined } from "./flavors.ts";
import type { Request } from "./needs.ts";
import type { Refusal } from "./nominate.ts";
import type { Target } from "./preemption/search.ts";
import { available, potential } from "./quota.ts";
import type { Account, Claim, Queue } from "./tree.ts";

const MOST_NAMED = 4;

export interface Explanation {
  readonly cause: string;
  readonly message: string;
}

export const saying = (cause: string, moving?: string): Explanation => ({
  cause,
  message: moving ? `${cause} ${moving}` : cause,
});

function listed(items: readonly string[], separator = ", "): string {
  const more = items.length > MOST_NAMED ? ` and ${items.length - MOST_NAMED} more` : "";
  return items.slice(0, MOST_NAMED).join(separator) + more;
}

const quantityAt = ({ resource }: Account, amount: bigint): string => `${formatAmount(resource, amount)} ${resource}`;

/** What each flavor lacks, for the first need that none can serve within `limit`. */
function shortfalls({ needs }: Request, limit: (account: Account) => bigint): Claim {
  let earlier: Claim = [];
  for (const { options } of needs) {
    const lacking: Claim[number][] = [];
    const served = options.find(({ claim }) => {
      const before = lacking.length;
      for (const { account, amount: own } of claim) {
        const amount = own + amountAt(earlier, account);
        if (amount > limit(account)) lacking.push({ account, amount });
      }
      return lacking.length === before;
    });
    if (!served) return lacking;
    earlier = combined(earlier, served.claim);
  }
  return [];
}

function asksFor(claim: Claim, { podSets }: Request): string {
  const atLeast = podSets.some(({ minCount }) => minCount !== undefined) ? "at least " : "";
  return `It asks for ${atLeast}${[...new Set(claim.map(({ account, amount }) => quantityAt(account, amount)))].join(" and ")}`;
}

export const promisedToOthers = ({ name }: Queue): Explanation =>
  saying(`The quota that it needs in ClusterQueue ${name} is kept for a Workload of another queue that goes first.`);

function explainQuota(queue: Queue, request: Request): Explanation {
  const beyond = shortfalls(request, potential);
  if (beyond.length) {
    const limits = beyond.map(
      ({ account }) => `${quantityAt(account, potential(account))} in flavor ${account.flavor}`,
    );
    return saying(
      `${asksFor(beyond, request)}, but ClusterQueue ${queue.name} can never grant more than ${listed(limits, " or ")}. Lower the request or use another queue.`,
    );
  }
  const short = shortfalls(request, available);
  if (!short.length) return promisedToOthers(queue);
  const figures = short.map(({ account }) => {
    const show = (amount: bigint) => formatAmount(account.resource, amount);
    const limit = potential(account);
    const nominal = limit === account.quota ? "" : `nominal ${show(account.quota)}, `;
    return `Flavor ${account.flavor} has ${quantityAt(account, available(account))} free (the queue uses ${show(account.used)}; ${nominal}limit ${show(limit)})`;
  });
  return saying(
    `${asksFor(short, request)}, more than is free in ClusterQueue ${queue.name}.`,
    `${listed(figures, ". ")}.`,
  );
}

export function explainRefusal(queue: Queue, refusal: Refusal): Explanation {
  if (refusal.kind === "noQuota") return explainQuota(queue, refusal.request);
  if (refusal.kind !== "noRoom") return saying(refusal.message);
  return saying(`ClusterQueue ${queue.name} has quota for it, but it waits for room on a cluster.`, refusal.message);
}

export function behind({ name, spec }: Queue, { workload }: Candidate): Explanation {
  const why = spec.queueingStrategy === "StrictFIFO" ? ", which admits strictly in order" : "";
  return saying(
    `It waits its turn in ClusterQueue ${name}${why}.`,
    `Workload ${displayName(workload.metadata)} is first in line.`,
  );
}

export function awaitingVictims({ name }: Queue, targets: readonly Target[]): Explanation {
  const names = targets.map(({ allocation }) => displayName(allocation.info.workload.metadata));
  return saying(
    `It is first in ClusterQueue ${name}, and waits for preempted Workloads to stop.`,
    `It needs the place of ${listed(names)}.`,
  );
}
