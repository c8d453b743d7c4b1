import { conditionOf, holds } from "../../../model/api/conditions.ts";
import { isBeingDeleted } from "../../../model/api/meta.ts";
import { perObject } from "../../../model/memo.ts";
import type { Cluster, Plugin } from "../plugin.ts";
import { success, unschedulable } from "../status.ts";

const DEFAULTS = { lostGraceSeconds: 0, inactiveGraceSeconds: 0 };

const isPast = (nowMs: number, since: string, graceSeconds: number): boolean =>
  graceSeconds === 0 || nowMs - Date.parse(since) > graceSeconds * 1000;

const isWell = perObject(
  ({ multiKueueCluster, worker }: Cluster) =>
    holds(multiKueueCluster, "Active") && !isBeingDeleted(multiKueueCluster) && !worker?.status?.lostSince,
);

/** With both graces at 300 this is KubeFleet's rule, `lostSince` standing for the last heartbeat. */
export const clusterEligibility = {
  name: "ClusterEligibility",
  setUp(args) {
    for (const [name, value] of Object.entries(args)) {
      if (!Object.hasOwn(DEFAULTS, name))
        throw new Error(`it takes ${Object.keys(DEFAULTS).join(" and ")}, not ${name}`);
      if (typeof value !== "number" || value < 0) throw new Error(`${name} must be a number, 0 or more`);
    }
    return { ...DEFAULTS, ...args };
  },
  filter({ nowMs }, cluster, { lostGraceSeconds, inactiveGraceSeconds }) {
    if (isWell(cluster)) return success;
    const { multiKueueCluster, worker } = cluster;
    if (isBeingDeleted(multiKueueCluster)) return unschedulable("being removed");
    const active = conditionOf(multiKueueCluster, "Active");
    if (!active) return unschedulable("not contacted yet");
    if (active.status !== "True" && isPast(nowMs, active.lastTransitionTime, inactiveGraceSeconds)) {
      return unschedulable(`not active (${active.reason})`);
    }
    const lostSince = worker?.status?.lostSince;
    if (lostSince && isPast(nowMs, lostSince, lostGraceSeconds)) return unschedulable(`unreachable since ${lostSince}`);
    return success;
  },
} satisfies Plugin<typeof DEFAULTS>;
