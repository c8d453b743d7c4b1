import type { Candidate } from "../admission/model.ts";
import type { FlavorChoice } from "./flavors.ts";
import type { Line, Nominated } from "./line.ts";
import { isVeteran, timesPreempted } from "./settling.ts";
import type { Turn } from "./turns.ts";

/** A head that has quota, or could have it by preempting. */
export interface Contestant {
  readonly line: Line;
  readonly candidate: Candidate;
  readonly choice: FlavorChoice;
  readonly nominated: Nominated;
}

export type Entry = Contestant & Turn;

function offerOfPreemptor({ line, candidate, nominated: { nomination } }: Contestant) {
  return nomination.kind === "offer" && (candidate.preempting || line.preemption) ? nomination : undefined;
}

/** In Kueue, only strict heads and requeued victims are there to compete when a preemptor's quota comes free. */
const letsPreemptorsPass = ({ line, candidate }: Contestant): boolean =>
  isVeteran(candidate) || (!line.strict && timesPreempted(candidate) === 0);

/** Ranks heads by the priority of their queues, and keeps what was freed for a preemptor from most others. */
export function withPrecedence(contestants: readonly Contestant[]): Entry[] {
  const highest = contestants.reduce((most, { line }) => Math.max(most, line.queue.priority), -Infinity);
  const preemptors = contestants.filter(offerOfPreemptor);
  const contested = new Set(preemptors.map(({ line }) => line.queue.node.tree));
  const roomContested = preemptors.some((each) => offerOfPreemptor(each)?.clusters.length);
  return contestants.map((contestant) => {
    const { line, candidate, choice, nominated } = contestant;
    const { queue } = line;
    const preempts = offerOfPreemptor(contestant) !== undefined;
    const yields = !preempts && (contested.has(queue.node.tree) ? letsPreemptorsPass(contestant) : roomContested);
    return { line, queue, candidate, choice, nominated, precedence: preempts ? highest : queue.priority, yields };
  });
}
