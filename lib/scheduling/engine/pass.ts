import type { Candidate, Decision } from "../admission/model.ts";
import { FIT } from "./flavors.ts";
import type { Line, Nominated } from "./line.ts";
import { nominate, type Offer, type Refusal, type Surroundings } from "./nominate.ts";
import { type Contestant, type Entry, withPrecedence } from "./precedence.ts";
import { holdersOf } from "./preemption/room.ts";
import { Promises } from "./promises.ts";
import { charge } from "./quota.ts";
import { recordShares } from "./share.ts";
import { newcomer, type Tenant } from "./tenants.ts";
import type { Tree } from "./tree.ts";
import { inTurn } from "./turns.ts";

/** Runs scheduling cycles until nothing moves. A cycle nominates the head of each queue, then gives each its turn. */
export class Pass {
  readonly reservations: Decision[] = [];
  readonly #around: Surroundings;
  /** For each tree, the last cycle in which one of its heads reserved, preempted or was parked. */
  readonly #movedAt = new Map<Tree, number>();
  #cycle = 0;
  #occupations = 0;

  constructor(around: Surroundings) {
    this.#around = around;
  }

  run(lines: readonly Line[]): void {
    for (let open = lines; open.length; open = this.#stillOpen(open)) {
      this.#cycle++;
      this.#runCycle(open);
    }
  }

  /** A tree is done when a cycle moved nothing in it, and its heads have been through their flavors. */
  #stillOpen(lines: readonly Line[]): Line[] {
    const open = lines.filter((line) => line.head && !line.blocked);
    const live = new Set<Tree>();
    for (const line of open) {
      const { tree } = line.queue.node;
      const idleCycles = this.#cycle - (this.#movedAt.get(tree) ?? 0);
      if (line.preemption) continue;
      if (idleCycles === 0 || (line.detours > 0 && idleCycles <= line.flavorCount)) live.add(tree);
    }
    return open.filter(({ queue }) => live.has(queue.node.tree));
  }

  #runCycle(lines: readonly Line[]): void {
    const contestants: Contestant[] = [];
    for (const line of lines) {
      const candidate = line.head;
      if (!candidate) continue;
      const nominated = this.#nominate(line, candidate);
      const { nomination } = nominated;
      if (nomination.kind === "offer" || (nomination.kind === "noQuota" && nomination.choice.fit > FIT.full)) {
        contestants.push({ line, candidate, nominated, choice: nomination.choice });
      } else this.#refuse(line, candidate, nomination);
    }

    const promises = new Map<Tree, Promises>();
    const spokenFor = new Set<Tenant>();
    for (const entry of inTurn(withPrecedence(contestants))) {
      const { queue, choice } = entry;
      const { nomination } = entry.nominated;
      const own = promises.get(queue.node.tree) ?? new Promises();
      promises.set(queue.node.tree, own);
      if (nomination.kind === "offer") {
        this.#takeTurn(entry, nomination, own, spokenFor);
        continue;
      }
      // A queue that can reclaim from anyone loses nothing by letting others borrow meanwhile.
      if (queue.spec.preemption.reclaimWithinCohort === "Any") continue;
      own.keepFor(choice);
      own.passing ||= !entry.line.strict;
    }
    for (const each of promises.values()) each.lapse();
    for (const { line, candidate, nominated } of contestants) {
      if (nominated.nomination.kind !== "offer") this.#refuse(line, candidate, nominated.nomination);
    }
  }

  #nominate(line: Line, candidate: Candidate): Nominated {
    const { queue, resumeAt, last } = line;
    const { version } = queue.node.tree;
    if (last && (line.preemption || (last.version === version && !line.detours))) return last;
    const nomination = nominate({ queue, candidate, resumeAt }, this.#around);
    line.last = { nomination, version, occupations: this.#occupations };
    return line.last;
  }

  #refuse(line: Line, candidate: Candidate, refusal: Refusal): void {
    const choice = refusal.kind === "noQuota" ? refusal.choice : undefined;
    const resumed = line.resumeAt.length > 0;
    line.resumeAt = choice?.resumeAt ?? [];
    if (line.resumeAt.length && line.detours < line.flavorCount) line.detours++;
    else if (!line.strict || refusal.kind === "impossible") {
      line.park(candidate, refusal);
      this.#movedAt.set(line.queue.node.tree, this.#cycle);
    } else line.blocked = !resumed && (!choice || choice.fit <= FIT.full);
  }

  #takeTurn(entry: Entry, offer: Offer, promises: Promises, spokenFor: Set<Tenant>): void {
    const { line, queue, candidate, choice } = entry;
    const { assignment, targets } = offer;
    const { tree } = queue.node;
    const overlaps = targets.some(({ tenant }) => spokenFor.has(tenant));
    if (overlaps || !promises.allow(choice.claim, targets)) {
      // Those who are leaving come first among victims, so it would choose the same ones until they are gone.
      line.blocked = overlaps && !line.preemption && !line.resumeAt.length && !choice.resumeAt.length;
      if (promises.passing && !overlaps) return;
      line.resumeAt = choice.resumeAt;
      if (choice.resumeAt.length) line.detours++;
      return;
    }
    const clusters = line.preemption ? [] : this.#takeRoom(entry, offer);
    if (!clusters) {
      line.last = undefined;
      this.#movedAt.set(tree, this.#cycle);
      return;
    }
    if (targets.length) {
      promises.keep(choice.claim, targets);
      for (const { tenant } of targets) spokenFor.add(tenant);
      if (line.preemption) return;
      this.#preempt(line, candidate, offer);
    } else {
      charge(choice.claim);
      recordShares(queue.node);
      queue.tenants.add(newcomer(queue, candidate, choice.claim));
      this.reservations.push({ kind: "reserve", candidate, assignment, clusters });
      line.advance();
    }
    tree.version++;
    this.#movedAt.set(tree, this.#cycle);
  }

  /** Undefined if others have taken the room since it was nominated. */
  #takeRoom({ candidate, nominated }: Entry, offer: Offer): readonly string[] | undefined {
    const { placer } = this.#around;
    const { assignment, targets } = offer;
    let { clusters } = offer;
    if (
      clusters.length &&
      nominated.occupations !== this.#occupations &&
      targets.every(({ tenant }) => tenant.holder)
    ) {
      const placement = placer.place(candidate, assignment, holdersOf(targets));
      if (placement.kind !== "placed") return undefined;
      clusters = placement.clusters;
    }
    if (clusters[0] !== undefined) {
      placer.occupy(candidate, assignment, clusters[0]);
      this.#occupations++;
    }
    return clusters;
  }

  /**
   * Evicts nobody yet if a victim has only just reserved, and so is no holder until the next pass, or if the head
   * has preempted before and some of those it counts on are still leaving.
   */
  #preempt(line: Line, candidate: Candidate, { targets }: Offer): void {
    const leaving = targets.filter(({ tenant }) => tenant.holder?.evicted);
    const waits = targets.some(({ tenant }) => !tenant.holder) || (candidate.preempting && leaving.length > 0);
    line.preemption = waits ? leaving : targets;
    for (const { tenant } of line.preemption) {
      if (!tenant.evicted) this.#around.leaving.push(tenant);
      tenant.queue.tenants.evict(tenant);
    }
  }
}
