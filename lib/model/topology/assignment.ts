import * as z from "zod";
import type { Admission } from "../api/workload.ts";
import { perObject } from "../memo.ts";
import { HOSTNAME } from "./request.ts";

/** Where a pod set's pods go. Rank r gets the r-th place, each domain repeated by its count. */
export interface TopologyAssignment {
  /** The hostname alone if that is the Topology's lowest level, and otherwise all its levels. */
  readonly levels: readonly string[];
  readonly domains: readonly { readonly values: readonly string[]; readonly count: number }[];
}

// Kueue's v1beta2 stores it by column, with what all values share given once. Its v1beta1 has `domains` as above.
const column = z.object({
  universal: z.string().optional(),
  individual: z
    .object({ prefix: z.string().default(""), roots: z.array(z.string()), suffix: z.string().default("") })
    .optional(),
});
const slice = z.object({
  domainCount: z.int().max(100_000),
  valuesPerLevel: z.array(column),
  podCounts: z.object({ universal: z.int().optional(), individual: z.array(z.int()).optional() }),
});
const written = z.object({
  levels: z.array(z.string()),
  slices: z.array(slice).default([]),
  domains: z.array(z.object({ values: z.array(z.string()), count: z.int() })).default([]),
});

const domainsIn = ({ domainCount, valuesPerLevel, podCounts }: z.infer<typeof slice>) =>
  Array.from({ length: domainCount }, (_, at) => ({
    values: valuesPerLevel.map(({ universal = "", individual: each }) =>
      each ? `${each.prefix}${each.roots[at]}${each.suffix}` : universal,
    ),
    count: podCounts.universal ?? podCounts.individual?.[at] ?? 0,
  }));

const decode = perObject((stored: object): TopologyAssignment | null => {
  const { data } = written.safeParse(stored);
  return data ? { levels: data.levels, domains: [...data.domains, ...data.slices.flatMap(domainsIn)] } : null;
});

type PodSetAssignment = Admission["podSetAssignments"][number];

/** Undefined if its pods are left to the cluster's scheduler. */
export const topologyAssignmentOf = ({ topologyAssignment }: PodSetAssignment): TopologyAssignment | undefined =>
  (topologyAssignment && decode(topologyAssignment)) ?? undefined;

export const namesHosts = ({ levels }: TopologyAssignment): boolean => levels.at(-1) === HOSTNAME;

/** Whether it names the place of any pod. */
export const namesNodes = (admission: Admission | undefined): boolean =>
  admission?.podSetAssignments.some(({ topologyAssignment }) => topologyAssignment) ?? false;

function sharedLength(values: readonly string[], letterAt: (value: string, at: number) => string | undefined): number {
  const [first = ""] = values;
  let length = 0;
  while (length < first.length && values.every((each) => letterAt(each, length) === letterAt(first, length))) length++;
  return length;
}

function toColumn(values: readonly string[]) {
  const [first = ""] = values;
  if (values.every((value) => value === first)) return { universal: first };
  const start = sharedLength(values, (value, at) => value[at]);
  const rests = values.map((value) => value.slice(start));
  const end = sharedLength(rests, (value, at) => value.at(-1 - at));
  const roots = rests.map((rest) => rest.slice(0, rest.length - end));
  return { individual: { prefix: first.slice(0, start), roots, suffix: first.slice(first.length - end) } };
}

/** As a pod set's `topologyAssignment`. */
export function encodeTopologyAssignment({ levels, domains }: TopologyAssignment): Record<string, unknown> {
  const counts = domains.map(({ count }) => count);
  const columns = {
    domainCount: domains.length,
    valuesPerLevel: levels.map((_, at) => toColumn(domains.map(({ values }) => values[at] ?? ""))),
    podCounts: new Set(counts).size === 1 ? { universal: counts[0] } : { individual: counts },
  };
  return { levels, slices: domains.length ? [columns] : [] };
}
