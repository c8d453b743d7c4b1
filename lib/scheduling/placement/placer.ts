import bundledConfig from "#config";
import type { SchedulingProfile } from "../../model/api/berth.ts";
import type { ClusterQueue, LocalQueue, ResourceFlavor } from "../../model/api/kueue.ts";
import { displayName, type KubeObject } from "../../model/api/meta.ts";
import { OPTION } from "../../model/api/names.ts";
import type { PlacementPolicy } from "../../model/api/placement-policy.ts";
import { messageOf } from "../../model/api/problems.ts";
import type { Workload } from "../../model/api/workload.ts";
import type { Assignment, Candidate, Holder, Placement, Placer } from "../admission/model.ts";
import type { Config } from "./config.ts";
import { type Absentee, type Explanation, reportClusters, summarize } from "./explanation.ts";
import { type ClusterObjects, memberFinder, strangersIn } from "./fleet.ts";
import { jobOf } from "./job.ts";
import { combinePolicies } from "./policy.ts";
import { DEFAULT_PROFILE, frameworkNamed, narrowedBy } from "./profiles.ts";
import { Ledger } from "./room/ledger.ts";
import { podsOf } from "./room/needs.ts";
import { type Schedule, schedule } from "./schedule.ts";

export type { ClusterReport, Explanation } from "./explanation.ts";

export interface PlacerInput {
  readonly nowMs: number;
  readonly clusters: readonly ClusterObjects[];
  readonly policies: readonly PlacementPolicy[];
  readonly profiles: readonly SchedulingProfile[];
  readonly flavors: ReadonlyMap<string, ResourceFlavor>;
  readonly holders: readonly Holder[];
  readonly queues: ReadonlyMap<string, ClusterQueue>;
  /** Undefined for a queue that runs its jobs on the manager. Give the same array for the same list. */
  clustersOf(queueName: string): readonly string[] | undefined;
  localQueueOf(workload: Workload): LocalQueue | undefined;
  /** The bundled `berth.config.ts` if absent. */
  readonly config?: Config | undefined;
}

export interface ExplainingPlacer extends Placer {
  explain(candidate: Candidate, assignment: Assignment): Explanation;
}

/** Which policies and profiles apply to a candidate. Throws if one is missing or unusable. */
function rulesFor(input: PlacerInput, { workload, queue }: Candidate) {
  const policyOn = (kind: string, object: KubeObject | undefined): PlacementPolicy | undefined => {
    const name = object?.metadata.annotations?.[OPTION.placementPolicy]?.trim();
    if (!object || !name) return undefined;
    const found = input.policies.find(({ metadata }) => metadata.name === name);
    if (found) return found;
    // Jobs of one shape share this message, so it does not name the job.
    const owner = object === workload ? kind : `${kind} ${displayName(object.metadata)}`;
    throw new Error(
      `${owner} names PlacementPolicy ${name}, which does not exist. Create it, or remove the annotation`,
    );
  };
  const ofQueue = policyOn("ClusterQueue", input.queues.get(queue));
  const narrowing = [policyOn("LocalQueue", input.localQueueOf(workload)), policyOn("The job", workload)].filter(
    (policy) => policy !== undefined,
  );
  const profiles = [
    ofQueue?.spec.profileName ?? DEFAULT_PROFILE,
    ...narrowing.flatMap((p) => p.spec.profileName ?? []),
  ];
  const policy = combinePolicies(ofQueue, narrowing, workload.metadata.annotations?.[OPTION.clusters]);
  const policies = (ofQueue ? [ofQueue, ...narrowing] : narrowing).map(({ metadata }) => metadata.name);
  if (policy.numberOfClusters === 0) {
    throw new Error(`PlacementPolicy ${policies.join(" or ")} picks no cluster. Raise its numberOfClusters`);
  }
  const frameworks = profiles.map((name) => frameworkNamed(name, input.profiles, input.config ?? bundledConfig));
  return { policy, policies, profile: profiles.at(-1), framework: frameworks.reduce(narrowedBy) };
}

function toPlacement({ picked, verdicts }: Schedule, absentees: () => readonly Absentee[]): Placement {
  const clusters = picked.map(({ cluster }) => cluster.name);
  if (picked[0] && picked[0].status.kind !== "noRoom") return { kind: "placed", clusters };
  const problems = summarize(verdicts, absentees());
  return picked[0]
    ? { kind: "noRoom", clusters, problems }
    : { kind: "impossible", reason: { code: "NoCluster", clusters: problems } };
}

const unexplained = (placement: Placement) => ({
  placement,
  explain: (): Explanation => ({ placement, policies: [], profile: undefined, clusters: [] }),
});

/** Lives for one pass, and does no work until it is asked. */
export function createPlacer(input: PlacerInput): ExplainingPlacer {
  const { nowMs, flavors } = input;
  const ledger = new Ledger(input.holders, flavors);
  const membersOf = memberFinder(input.clusters);

  function attempt(candidate: Candidate, assignment: Assignment, freed: readonly Holder[]) {
    const names = input.clustersOf(candidate.queue);
    if (!names) return unexplained({ kind: "placed", clusters: [] });
    try {
      const { policy, policies, profile, framework } = rulesFor(input, candidate);
      const members = membersOf(names);
      const pods = podsOf(candidate.podSets, assignment, flavors);
      const occupancy = ledger.occupancy(pods, freed);
      const job = jobOf(candidate, pods, nowMs);
      const result = schedule(framework, { nowMs, job, policy, clusters: members.clusters, selected: [], occupancy });
      const absentees = () => [...members.absentees, ...strangersIn(policy, names)];
      const placement = toPlacement(result, absentees);
      const clusters = () => reportClusters(result, absentees(), occupancy, pods);
      return { placement, explain: (): Explanation => ({ placement, policies, profile, clusters: clusters() }) };
    } catch (error) {
      return unexplained({ kind: "impossible", reason: { code: "PlacementFailed", problem: messageOf(error) } });
    }
  }

  return {
    place: (candidate, assignment, freed) => attempt(candidate, assignment, freed).placement,
    explain: (candidate, assignment) => attempt(candidate, assignment, []).explain(),
    occupy: ({ queue, podSets }, assignment, cluster) =>
      ledger.occupy(cluster, queue, podsOf(podSets, assignment, flavors)),
  };
}
