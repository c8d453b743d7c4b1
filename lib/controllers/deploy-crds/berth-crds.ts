import { logRequests } from "../../model/api/berth/log-request.ts";
import { placementPolicies } from "../../model/api/berth/placement-policy.ts";
import { schedulingProfiles } from "../../model/api/berth/scheduling-profile.ts";
import { workerClusters } from "../../model/api/berth/worker-cluster.ts";
import { AGE, type CrdFacts, conditionColumn } from "./crd.ts";
import { IMMUTABLE } from "./keywords.ts";

export const BERTH_CRDS: readonly CrdFacts[] = [
  {
    resource: workerClusters,
    description: "Berth's settings for the MultiKueueCluster of the same name, and what it knows of that worker.",
    columns: [
      conditionColumn("Reachable"),
      { name: "Cordoned", type: "boolean", jsonPath: ".spec.cordoned" },
      { name: "Protocol", type: "string", jsonPath: ".status.protocol" },
      { name: "Mode", type: "string", jsonPath: ".status.mode" },
      { name: "Jobs", type: "integer", jsonPath: ".status.activeJobs" },
      { name: "Version", type: "string", jsonPath: ".status.kubernetesVersion", priority: 1 },
      AGE,
    ],
  },
  { resource: placementPolicies, description: "Which workers may run a job, and which are preferred." },
  { resource: schedulingProfiles, description: "The plugins that filter and score workers." },
  {
    resource: logRequests,
    description: "Lets the holder of a key read one job's pods and logs for five minutes. `berth logs` makes it.",
    fields: { spec: IMMUTABLE },
  },
];
