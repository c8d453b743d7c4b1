import { schedulingProfiles, workerClusters } from "../../lib/model/api/berth.ts";
import { multiKueueClusters, resourceFlavors } from "../../lib/model/api/kueue.ts";
import { toTimestamp } from "../../lib/model/api/meta.ts";
import { OPTION } from "../../lib/model/api/names.ts";
import { placementPolicies } from "../../lib/model/api/placement-policy.ts";
import { toAmounts } from "../../lib/model/api/quantity.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { OWN_CONDITION } from "../../lib/model/workload/stored-state.ts";
import { describeDetail, describeWait } from "../../lib/model/workload/wait-reason.ts";
import { createPlacer } from "../../lib/scheduling/placement/placer.ts";

export const GPU = "nvidia.com/gpu";
export const NOW_MS = Date.parse("2030-01-01T12:00:00Z");
export const ago = (seconds) => toTimestamp(NOW_MS - seconds * 1000);

export const aCondition = (type, status, { secondsAgo = 0, reason = "Test", message = "" } = {}) => ({
  type,
  status,
  reason,
  message,
  lastTransitionTime: ago(secondsAgo),
});

export const left = (cluster, reason) =>
  aCondition(OWN_CONDITION.leftCluster, "True", { reason, message: `${cluster}: x` });

export const nodes = (count, allocatable, more = {}) => ({ count, allocatable, free: allocatable, ...more });

export function aCluster(
  name,
  { labels, conditions = [aCondition("Active", "True")], deleting, status, shapes, ...spec } = {},
) {
  const metadata = { name, labels, deletionTimestamp: deleting ? ago(1) : undefined };
  return {
    cluster: multiKueueClusters.schema.parse({ metadata, status: { conditions } }),
    worker: workerClusters.schema.parse({
      metadata: { name },
      spec,
      status: shapes ? { nodeShapes: shapes, ...status } : status,
    }),
  };
}

export const aPolicy = (name, spec) => placementPolicies.schema.parse({ metadata: { name }, spec });
export const aProfile = (name, spec) => schedulingProfiles.schema.parse({ metadata: { name }, spec });
export const aFlavor = (name, spec) => resourceFlavors.schema.parse({ metadata: { name }, spec });

export const pickN = (numberOfClusters, more = {}) => ({ placementType: "PickN", numberOfClusters, ...more });
export const pickFixed = (...clusterNames) => ({ placementType: "PickFixed", clusterNames });
export const requiring = (...clusterSelectorTerms) => ({
  affinity: { clusterAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { clusterSelectorTerms } } },
});
export const preferring = (...terms) => ({
  affinity: { clusterAffinity: { preferredDuringSchedulingIgnoredDuringExecution: terms } },
});
export const labelled = (matchLabels) => ({ labelSelector: { matchLabels } });
export const having = (name, operator, value) => ({
  propertySelector: { matchExpressions: [{ name, operator, values: [value] }] },
});

/** `pods` lists its pod sets; without it, the other fields describe the only one. */
export function aJob({ queue = "team", annotations, conditions, template = {}, owner, flavor, pods, ...only } = {}) {
  const podSets = (pods ?? [only]).map(({ requests = { cpu: 1 }, ...more }, index) => ({
    name: `set-${index}`,
    count: 1,
    charged: toAmounts(requests),
    requested: toAmounts(requests),
    nodeSelector: {},
    nodeTerms: [],
    tolerations: [],
    ...more,
  }));
  const ownerReferences = [
    { apiVersion: "batch/v1", kind: "Job", name: "train", uid: "1", controller: true, ...owner },
  ];
  const workload = workloads.schema.parse({
    metadata: { name: "train", namespace: "research", annotations, ownerReferences },
    spec: { queueName: "main", podSets: podSets.map(({ name, count }) => ({ name, count, template })) },
    status: { conditions },
  });
  const assignment = podSets.map(({ name, count }) => ({
    name,
    count,
    flavors: flavor ? { cpu: flavor } : {},
    usage: {},
  }));
  return { workload, uid: "", queue, priority: 0, queuedAtMs: 0, podSets, shape: "", preempting: false, assignment };
}

export const holding = (cluster, job = {}) => ({ ...aJob(job), usage: [], reservedAtMs: 0, evicted: false, cluster });

export const usingPolicy = (name) => ({ [OPTION.placementPolicy]: name });

/** `policy` is the ClusterQueue's and `localPolicy` the LocalQueue's; `policies` are there to be named. */
export function aPlacer({
  clusters,
  policy,
  localPolicy,
  policies = [],
  profiles = [],
  flavors = [],
  holders = [],
  ...more
}) {
  const names = clusters.map(({ cluster }) => cluster.metadata.name);
  const attached = Object.entries({ ofQueue: policy, ofLocalQueue: localPolicy }).filter(([, spec]) => spec);
  const annotated = (name, spec, policyName) => ({ metadata: { name, annotations: spec && usingPolicy(policyName) } });
  return createPlacer({
    nowMs: NOW_MS,
    clusters,
    policies: [...attached.map(([name, spec]) => aPolicy(name, spec)), ...policies],
    profiles,
    flavors: new Map(flavors.map((flavor) => [flavor.metadata.name, flavor])),
    holders,
    queues: new Map([["team", annotated("team", policy, "ofQueue")]]),
    clustersOf: () => names,
    localQueueOf: () => annotated("main", localPolicy, "ofLocalQueue"),
    ...more,
  });
}

/** The placement with its reason as a user reads it. */
function inWords({ reason, problems, ...placement }) {
  const message = reason ? describeWait(reason) : describeDetail({ code: "NoRoom", queue: "", detail: problems });
  return message ? { ...placement, message } : placement;
}

export function place({ job, freed = [], ...world }) {
  const candidate = aJob(job);
  return inWords(aPlacer(world).place(candidate, candidate.assignment, freed));
}

export function explain({ job, ...world }) {
  const candidate = aJob(job);
  const explanation = aPlacer(world).explain(candidate, candidate.assignment);
  return { ...explanation, placement: inWords(explanation.placement) };
}

/** Offers `count` equal jobs in one pass, and tells how many each cluster got and how many wait. */
export function placeMany(count, { job, ...world }) {
  const placer = aPlacer(world);
  const tally = {};
  for (let index = 0; index < count; index++) {
    const candidate = aJob(job);
    const placement = placer.place(candidate, candidate.assignment, []);
    const outcome = placement.kind === "placed" ? placement.clusters[0] : placement.kind;
    if (placement.kind === "placed") placer.occupy(candidate, candidate.assignment, outcome);
    tally[outcome] = (tally[outcome] ?? 0) + 1;
  }
  return tally;
}

export const placed = (...clusters) => ({ kind: "placed", clusters });
