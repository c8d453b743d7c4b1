import type { Need, Option } from "./needs.ts";
import type { Target } from "./preemption/search.ts";
import { whileGone } from "./preemption/victims.ts";
import { available, lowestLender, potential } from "./quota.ts";
import type { Account, Claim, Queue } from "./tree.ts";

/** How well quota can serve a request. Higher is better. */
export const FIT = { never: 0, full: 1, noVictims: 2, ownVictims: 3, outsideVictims: 4, free: 5 } as const;

interface Grade {
  readonly fit: number;
  /** The height of the lowest subtree that has the quota. Zero where the queue does not borrow. */
  readonly borrowing: number;
}

export interface FlavorChoice extends Grade {
  /** One for each need, even where none has quota. */
  readonly chosen: readonly Option[];
  readonly claim: Claim;
  /** The accounts that lack free quota. */
  readonly short: readonly Account[];
  /** For each need, the option at which to go on if this choice comes to nothing. Empty: from the start. */
  readonly resumeAt: readonly number[];
}

export type VictimFinder = (claim: Claim, short: readonly Account[]) => readonly Target[];

function mayPreemptToBorrow({ spec: { preemption }, node }: Queue): boolean {
  if (preemption.borrowWithinCohort.policy !== "Never") return true;
  return node.tree.strategies !== undefined && preemption.reclaimWithinCohort !== "Never";
}

function gradeAmount(queue: Queue, account: Account, amount: bigint, findVictims: VictimFinder): Grade {
  const lender = lowestLender(account, amount);
  const borrowing = lender.node.height;
  if (amount <= available(account)) return { fit: FIT.free, borrowing };
  if (amount > potential(account)) return { fit: FIT.never, borrowing };
  if (amount > account.quota && !lender.parent && !mayPreemptToBorrow(queue)) return { fit: FIT.full, borrowing };
  const victims = findVictims([{ account, amount }], [account]);
  if (!victims.length) return { fit: FIT.noVictims, borrowing };
  return {
    fit: victims.some(({ allocation }) => allocation.queue === queue) ? FIT.ownVictims : FIT.outsideVictims,
    borrowing: whileGone(victims, () => lowestLender(account, amount).node.height),
  };
}

function isBetter(a: Grade, b: Grade, { spec }: Queue): boolean {
  const borrowingDecides =
    a.fit === b.fit
      ? a.fit >= FIT.noVictims
      : spec.flavorFungibility.preference === "PreemptionOverBorrowing" && Math.min(a.fit, b.fit) > FIT.noVictims;
  return borrowingDecides && a.borrowing !== b.borrowing ? a.borrowing < b.borrowing : a.fit > b.fit;
}

function endsSearch({ fit, borrowing }: Grade, { spec: { flavorFungibility } }: Queue): boolean {
  if (fit <= FIT.noVictims) return false;
  if (fit !== FIT.free && flavorFungibility.whenCanPreempt === "TryNextFlavor") return false;
  return borrowing === 0 || flavorFungibility.whenCanBorrow !== "TryNextFlavor";
}

export function amountAt(claim: Claim, account: Account): bigint {
  for (const each of claim) if (each.account === account) return each.amount;
  return 0n;
}

export function combined(earlier: Claim, claim: Claim): Claim {
  if (!earlier.length) return claim;
  return [
    ...earlier.filter(({ account }) => !claim.some((each) => each.account === account)),
    ...claim.map(({ account, amount }) => ({ account, amount: amount + amountAt(earlier, account) })),
  ];
}

/** The worst resource decides. */
function gradeOption(queue: Queue, option: Option, earlier: Claim, findVictims: VictimFinder) {
  let worst: Grade = { fit: FIT.free, borrowing: 0 };
  let fit: number = FIT.free;
  let borrowing = 0;
  const short: Account[] = [];
  for (const { account, amount } of option.claim) {
    const grade = gradeAmount(queue, account, amount + amountAt(earlier, account), findVictims);
    if (isBetter(worst, grade, queue)) worst = grade;
    if (grade.fit !== FIT.free) short.push(account);
    fit = Math.min(fit, grade.fit);
    borrowing = Math.max(borrowing, grade.borrowing);
  }
  return { option, worst, fit, borrowing, short };
}

/** Picks a flavor for each need in turn. What earlier ones take counts against later ones. */
export function chooseFlavors(
  queue: Queue,
  needs: readonly Need[],
  startAt: readonly number[],
  findVictims: VictimFinder,
): FlavorChoice {
  const chosen: Option[] = [];
  const short: Account[] = [];
  const resumeAt: number[] = [];
  let claim: Claim = [];
  let fit: number = FIT.free;
  let borrowing = 0;
  needs.forEach(({ podSet, options }, index) => {
    let best: ReturnType<typeof gradeOption> | undefined;
    let at = startAt[index] ?? 0;
    for (let option = options[at++]; option; option = options[at++]) {
      const graded = gradeOption(queue, option, claim, findVictims);
      const last = endsSearch(graded.worst, queue);
      if (!best || last || isBetter(graded.worst, best.worst, queue)) best = graded;
      if (last) break;
    }
    if (!best) return;
    if (fit > FIT.full) {
      resumeAt.push(at < options.length ? at : 0);
      // A pod set that has no quota in one group would gain nothing from other flavors in another.
      const start = needs.findIndex((need) => need.podSet === podSet);
      if (best.fit <= FIT.full) resumeAt.length = start;
    }
    chosen.push(best.option);
    for (const account of best.short) if (!short.includes(account)) short.push(account);
    claim = combined(claim, best.option.claim);
    fit = Math.min(fit, best.fit);
    borrowing = Math.max(borrowing, best.borrowing);
  });
  return { chosen, claim, short, fit, borrowing, resumeAt: resumeAt.some((at) => at > 0) ? resumeAt : [] };
}
