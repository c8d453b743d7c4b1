import { apiServed } from "./api-served.ts";
import { clusterAffinity } from "./cluster-affinity.ts";
import { clusterEligibility } from "./cluster-eligibility.ts";
import { clusterNames } from "./cluster-names.ts";
import { cordon } from "./cordon.ts";
import { cost } from "./cost.ts";
import { dependencies } from "./dependencies.ts";
import { avoidFull, fit } from "./fit.ts";
import { load } from "./load.ts";
import { samePlacement } from "./same-placement.ts";
import { avoidFailed, cooldown, refusals } from "./setbacks.ts";
import { taintToleration } from "./taint-toleration.ts";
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
  refusals,
  samePlacement,
  taintToleration,
  topologySpread,
};
