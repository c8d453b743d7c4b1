import { all } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { type ClusterQueue, levelsOf, resourceFlavors, type Topology, topologies } from "../../model/api/kueue.ts";
import { KUEUE } from "../../model/api/names.ts";
import type { PodSet } from "../../model/api/workload.ts";
import {
  isBinding,
  levelsIn,
  topologyProblem,
  topologyRequestOf,
  whyLevelsUnsuited,
} from "../../model/topology/request.ts";
import { flavorNamesOf } from "../../scheduling/admission/queue-health.ts";

// Only a new job is judged here. One that exists is never stopped for these reasons: it waits, and says why.

export interface Judgement {
  /** Why the job cannot be queued, as the end of a sentence. */
  readonly problem?: string | undefined;
  readonly warning?: string | undefined;
}

const allIfFound = <T>(found: readonly (T | undefined)[]) =>
  found.every((each) => each !== undefined) ? found : undefined;

/** Undefined while a flavor or a Topology is missing, since objects may be created in any order. */
async function readTopologies(manager: KubeClient, queue: ClusterQueue): Promise<readonly Topology[] | undefined> {
  const flavors = allIfFound(await all(flavorNamesOf(queue).map((name) => manager.get(resourceFlavors, { name }))));
  if (!flavors?.length) return undefined;
  const names = new Set(flavors.flatMap(({ spec }) => spec.topologyName ?? []));
  return allIfFound(await all([...names].map((name) => manager.get(topologies, { name }))));
}

function judgePodSet(podSet: PodSet, queue: string, offered: readonly Topology[] | undefined): Judgement {
  const request = topologyRequestOf(podSet);
  if (!request) return {};
  const sliceSize = request.slices[0]?.size ?? 1;
  if (podSet.minCount !== undefined && sliceSize > 1)
    return {
      problem: `${KUEUE.minParallelism} could leave it with part of a slice of ${sliceSize}. Remove that annotation, or the slices`,
    };
  if (!offered) return {};
  if (!offered.length) {
    const lack = `pod set ${podSet.name} asks for a topology, but no flavor of ClusterQueue ${queue} has a topologyName`;
    return isBinding(request)
      ? { problem: `${lack}. Use another queue, or remove the annotation` }
      : { warning: `Its ${lack}, so its pods may run anywhere.` };
  }
  const reasons = offered.flatMap((each) => {
    const why = whyLevelsUnsuited(request, levelsOf(each));
    return why ? [`Topology ${each.metadata.name} ${why}`] : [];
  });
  if (reasons.length < offered.length) return {};
  const unsuited = `no flavor of ClusterQueue ${queue} suits pod set ${podSet.name}: ${reasons.join("; ")}`;
  // Kueue's manifests may prefer a level that is narrower than their slices, and it lets those wait.
  const knowsLevels = offered.some((each) => levelsIn(request).every((level) => levelsOf(each).includes(level)));
  return request.preferred && knowsLevels ? { warning: `It will wait, since ${unsuited}.` } : { problem: unsuited };
}

/** It reads nothing for a job that asks for no topology. */
export async function judgeTopology(
  manager: KubeClient,
  podSets: readonly PodSet[],
  queue: ClusterQueue | undefined,
): Promise<Judgement> {
  const problem = topologyProblem(podSets);
  if (problem || !podSets.some(topologyRequestOf)) return { problem };
  // Where Git applies the roles, they may be a release behind.
  const offered = queue && (await ignoring([403], readTopologies(manager, queue)));
  const verdicts = podSets.map((podSet) => judgePodSet(podSet, queue?.metadata.name ?? "", offered));
  return verdicts.find((each) => each.problem) ?? verdicts.find((each) => each.warning) ?? {};
}
