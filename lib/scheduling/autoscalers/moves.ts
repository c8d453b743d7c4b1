import { isDeepStrictEqual } from "node:util";
import { conditionOf } from "../../model/api/conditions.ts";
import type { Pod } from "../../model/api/core.ts";
import { podRequests } from "../requests/requests.ts";
import { changedAtMs, createdMs } from "./launch.ts";
import type { Outlook } from "./outlook.ts";

/** Why a job should leave the worker on which it is starting. */
export interface Move {
  readonly outlook: Outlook;
  /** If it has some of its nodes, since when. */
  readonly partialSinceMs: number | undefined;
}

const boundAtMs = (pod: Pod): number => changedAtMs(conditionOf(pod, "PodScheduled")) || createdMs(pod);

/** `pods` are one job's. It stays while a node is on its way for any of them. */
export function moveFor(pods: readonly Pod[], outlooks: ReadonlyMap<Pod, Outlook>): Move | undefined {
  const stuck = pods.filter((pod) => outlooks.has(pod));
  const ranked = ["coming", "short", "refused", "undecided"].flatMap(
    (kind) => stuck.find((pod) => outlooks.get(pod)?.kind === kind) ?? [],
  );
  const [worst] = ranked;
  const outlook = worst && outlooks.get(worst);
  if (!outlook || outlook.kind === "coming") return undefined;
  // A launcher that has found room says nothing of the nodes that its workers need.
  const asked = podRequests(worst.spec);
  const placed = pods.filter(({ spec }) => spec.nodeName && isDeepStrictEqual(podRequests(spec), asked));
  if (placed.length) return { outlook, partialSinceMs: Math.min(...placed.map(boundAtMs)) };
  return outlook.kind === "undecided" ? undefined : { outlook, partialSinceMs: undefined };
}
