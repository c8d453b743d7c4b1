import { isLeaving, recentRefusals } from "../../model/workload/phase.ts";
import { stored, withStatus } from "../../model/workload/stored-state.ts";
import type { Change } from "../../model/workload/transitions.ts";
import type { Catalog } from "./catalog.ts";
import { appraise } from "./contenders.ts";
import type { Situation } from "./situation.ts";

const MOST_NOMINATIONS = 20;

/**
 * A job that waits in its workers' own queues is offered any other cluster that has come to have room for it.
 * That cluster goes first, which is where a nominated job's room is counted.
 */
export function renominations({ snapshot, placer }: Situation, catalog: Catalog, nowMs: number): Change[] {
  return snapshot.holders.flatMap((holder) => {
    const { workload, queue, assignment } = holder;
    const nominated = workload.status?.nominatedClusterNames;
    if (!nominated || isLeaving(workload) || !stored.declined.read(workload)) return [];
    const candidate = appraise(workload, queue, catalog);
    if ("problem" in candidate) return [];
    const placement = placer.place(candidate, assignment, [holder]);
    const isNew = (name: string) => !nominated.includes(name) && !recentRefusals(workload, nowMs).has(name);
    const opened = placement.kind === "placed" ? placement.clusters.find(isNew) : undefined;
    if (!opened || nominated.length >= MOST_NOMINATIONS) return [];
    placer.occupy(candidate, assignment, opened);
    return [{ read: workload, next: withStatus(workload, { nominatedClusterNames: [opened, ...nominated] }) }];
  });
}
