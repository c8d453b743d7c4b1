import { OPTION } from "../../../model/api/names.ts";
import { untoleratedTaint } from "../../../model/api/pod.ts";
import type { Cycle, Job, Plugin } from "../plugin.ts";
import { showTaint } from "../room/fit.ts";
import { skip, success, unschedulable } from "../status.ts";

export const apiServed = {
  name: "APIServed",
  filter({ job: { kind } }, { worker }) {
    const served = worker?.status?.jobKinds;
    return kind && served && !served.includes(kind) ? unschedulable(`does not serve ${kind}`) : success;
  },
} satisfies Plugin;

const allowLists = ({ policy }: Cycle) =>
  policy.allowed.map(({ source, names }) => ({ names: new Set(names), refusal: unschedulable(`not in ${source}`) }));

/** PickFixed, and a job's pin. */
export const clusterNames = {
  name: "ClusterNames",
  preFilter: ({ policy }) => (policy.allowed.length > 0 ? success : skip),
  filter: (cycle, { name }) => cycle.once(allowLists).find(({ names }) => !names.has(name))?.refusal ?? success,
} satisfies Plugin;

export const cordon = {
  name: "Cordon",
  filter(_cycle, { worker }) {
    if (worker?.spec.drain) return unschedulable("being drained");
    return worker?.spec.cordoned ? unschedulable("cordoned") : success;
  },
} satisfies Plugin;

const homeOf = (job: Job): string | undefined => (job.tiedToVolumes ? job.departure?.cluster : undefined);

export const dependencies = {
  name: "Dependencies",
  preFilter: ({ job }) => (job.missingObjects.size > 0 || homeOf(job) ? success : skip),
  filter({ job }, { name }) {
    const home = homeOf(job);
    if (home && home !== name) {
      return unschedulable(`the job's volumes are on ${home} (annotate it ${OPTION.movable}=true to let it move)`);
    }
    const missing = job.missingObjects.get(name);
    return missing?.length ? unschedulable(`lacks ${missing.join(", ")}`) : success;
  },
} satisfies Plugin;

export const taintToleration = {
  name: "TaintToleration",
  preFilter: ({ policy }) => (policy.ignoresTaints ? skip : success),
  filter({ policy }, { worker }) {
    const taints = worker?.spec.taints;
    const taint = taints && !policy.ignoresTaints && untoleratedTaint(taints, policy.tolerations);
    return taint ? unschedulable(`the ClusterQueue's policy does not tolerate its taint ${showTaint(taint)}`) : success;
  },
} satisfies Plugin;
