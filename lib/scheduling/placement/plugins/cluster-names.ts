import type { Cycle, Plugin } from "../plugin.ts";
import { skip, success, unschedulable } from "../status.ts";

const allowLists = ({ policy }: Cycle) =>
  policy.allowed.map(({ source, names }) => ({ names: new Set(names), refusal: unschedulable(`not in ${source}`) }));

/** PickFixed, and a job's pin. */
export const clusterNames = {
  name: "ClusterNames",
  preFilter: ({ policy }) => (policy.allowed.length > 0 ? success : skip),
  filter: (cycle, { name }) => cycle.once(allowLists).find(({ names }) => !names.has(name))?.refusal ?? success,
} satisfies Plugin;
