import { clusterAffinity } from "./cluster-affinity.ts";
import { clusterEligibility } from "./cluster-eligibility.ts";
import { apiServed, clusterNames, cordon, dependencies, taintToleration } from "./constraints.ts";
import { avoidFull, fit } from "./fit.ts";
import { cost, load, samePlacement } from "./preferences.ts";
import { avoidFailed, cooldown, refusals } from "./setbacks.ts";
import { podSetTopology, tightestDomain } from "./topology.ts";
import { topologySpread } from "./topology-spread.ts";

/** Berth's own plugins, for building a Profile in code. */
export const builtInPlugins = {
  apiServed,
  avoidFailed,
  avoidFull,
  clusterAffinity,
  clusterEligibility,
  clusterNames,
  cooldown,
  cordon,
  cost,
  dependencies,
  fit,
  load,
  podSetTopology,
  refusals,
  samePlacement,
  taintToleration,
  tightestDomain,
  topologySpread,
};
