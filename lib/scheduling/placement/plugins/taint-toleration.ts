import { untoleratedTaint } from "../../../model/api/pod.ts";
import type { Plugin } from "../plugin.ts";
import { showTaint } from "../room/fit.ts";
import { skip, success, unschedulable } from "../status.ts";

export const taintToleration = {
  name: "TaintToleration",
  preFilter: ({ policy }) => (policy.ignoresTaints ? skip : success),
  filter({ policy }, { worker }) {
    const taints = worker?.spec.taints;
    const taint = taints && !policy.ignoresTaints && untoleratedTaint(taints, policy.tolerations);
    return taint ? unschedulable(`the ClusterQueue's policy does not tolerate its taint ${showTaint(taint)}`) : success;
  },
} satisfies Plugin;
