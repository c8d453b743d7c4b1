import { KUEUE } from "../../lib/model/api/names.ts";
import { HOSTNAME, TOPOLOGY_ANNOTATION } from "../../lib/model/topology/request.ts";

export const RACK = "example.com/rack";
export const GATE = { name: "kueue.x-k8s.io/topology" };

/** `asking({ required: RACK })` gives the pod annotations for it. */
export const asking = (asked) =>
  Object.fromEntries(Object.entries(asked).map(([key, value]) => [TOPOLOGY_ANNOTATION[key], value]));

/** One letter for each place: "aab" is two pods on host a and one on b. */
export const onHosts = (places) => ({
  levels: [HOSTNAME],
  domains: (places.match(/(.)\1*/g) ?? []).map((run) => ({ values: [run[0]], count: run.length })),
});

let version = 0;

/** It is gated unless it is pinned `at` a host or is `loose`. Each is written later than the one before. */
export const aPod = (name, { index, at, loose, bound, phase, deleted, labels, annotations, tolerations } = {}) => ({
  metadata: {
    name,
    resourceVersion: String(++version),
    deletionTimestamp: deleted && "2030-01-01T00:00:00Z",
    labels: { [KUEUE.podSet]: "main", index: index?.toString(), ...labels },
    annotations: { [KUEUE.workload]: "w", ...annotations },
  },
  spec: {
    schedulingGates: at || loose ? undefined : [GATE],
    nodeSelector: at && { [HOSTNAME]: at },
    nodeName: bound && `node-${at ?? bound}`,
    tolerations,
  },
  status: { phase },
});
