import type { Candidate, Decision, Placer, Snapshot } from "../admission/model.ts";
import { awaitingVictims, behind, explainRefusal, promisedToOthers, saying } from "./explain.ts";
import { buildForest } from "./forest.ts";
import { Line, wait } from "./line.ts";
import { Pass } from "./pass.ts";

function decisionForHead({ queue, preemption, last }: Line, head: Candidate): Decision {
  if (preemption?.length) {
    const victims = preemption.flatMap(({ allocation: { holder }, reason }) => (holder ? [{ holder, reason }] : []));
    return { kind: "preempt", candidate: head, victims, message: awaitingVictims(queue, preemption).message };
  }
  if (last && last.nomination.kind !== "offer") return wait(head, explainRefusal(queue, last.nomination));
  return wait(head, promisedToOthers(queue));
}

function addWaiting(decisions: Decision[], line: Line): void {
  const { queue, head } = line;
  for (const decision of line.parked) decisions.push(decision);
  if (!head) return;
  decisions.push(decisionForHead(line, head));
  const explanation = behind(queue, head);
  for (const candidate of line.rest) decisions.push(wait(candidate, explanation));
}

/** One decision for each candidate. The same snapshot always gives the same decisions. */
export function decide(snapshot: Snapshot, placer: Placer): Decision[] {
  const { queues } = buildForest(snapshot);
  const unserved: Decision[] = [];
  const lines: Line[] = [];
  for (const [name, candidates] of Map.groupBy(snapshot.candidates, ({ queue }) => queue)) {
    const queue = queues.get(name);
    if (queue && !queue.halted) {
      lines.push(new Line(queue, candidates));
      continue;
    }
    const explanation = saying(queue?.halted ?? `ClusterQueue ${name} does not exist. Create it or use another queue.`);
    for (const candidate of candidates) unserved.push(wait(candidate, explanation, true));
  }

  const trees = new Set(queues.values().map(({ node }) => node.tree));
  const pass = new Pass({ flavors: snapshot.flavors, placer, leaving: [...trees].flatMap(({ leaving }) => leaving) });
  pass.run(lines);
  const decisions = pass.reservations.concat(unserved);
  for (const line of lines) addWaiting(decisions, line);
  return decisions;
}
