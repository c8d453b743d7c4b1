import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { stringMap } from "../api/meta.ts";
import { describeProblems } from "../api/problems.ts";
import type { Labels } from "../api/selector.ts";
import type { PodSet } from "../api/workload.ts";
import { valueAt } from "../jobs/field-path.ts";
import type { Ranks } from "../jobs/job-kind.ts";

/** The pod template annotations with which a job asks for a topology. A level is named by its node label. */
export const TOPOLOGY_ANNOTATION = {
  required: "kueue.x-k8s.io/podset-required-topology",
  preferred: "kueue.x-k8s.io/podset-preferred-topology",
  unconstrained: "kueue.x-k8s.io/podset-unconstrained-topology",
  sliceLevel: "kueue.x-k8s.io/podset-slice-required-topology",
  sliceSize: "kueue.x-k8s.io/podset-slice-size",
  sliceLayers: "kueue.x-k8s.io/podset-slice-required-topology-constraints",
  group: "kueue.x-k8s.io/podset-group-name",
} as const;

export const HOSTNAME = "kubernetes.io/hostname";

/** Each run of `size` consecutive ranks lies in one domain of `level`. */
export interface Slice {
  readonly level: string;
  readonly size: number;
}

/** With neither `required` nor `preferred`, its pods go anywhere that their slices allow. */
export interface TopologyRequest {
  readonly required?: string | undefined;
  readonly preferred?: string | undefined;
  /** Widest first. */
  readonly slices: readonly Slice[];
  /** Shared by a leader and its workers. */
  readonly group?: string | undefined;
}

const layers = z.array(z.object({ topology: z.string(), size: z.int() }));

/** A pod set's `topologyRequest`, less the fields that say where a pod's rank is. */
const fields = z.object({
  required: z.string().optional(),
  preferred: z.string().optional(),
  unconstrained: z.boolean().optional(),
  podSetSliceRequiredTopology: z.string().optional(),
  podSetSliceSize: z.int().optional(),
  podsetSliceRequiredTopologyConstraints: layers.optional(),
  podSetGroupName: z.string().optional(),
});
type Fields = z.infer<typeof fields>;

/** The request cannot be met as it is written. The message names the annotation. */
export class BadTopologyRequest extends Error {}

function refuse(message: string): never {
  throw new BadTopologyRequest(message);
}

const { required, preferred, unconstrained, sliceLevel, sliceSize, sliceLayers, group } = TOPOLOGY_ANNOTATION;

function readLayers(text: string): z.infer<typeof layers> {
  try {
    return layers.parse(JSON.parse(text));
  } catch {
    return refuse(`${sliceLayers} must be JSON such as [{"topology": "example.com/rack", "size": 4}]`);
  }
}

function readAs<T>(annotation: string, schema: z.ZodType<T>, text: string | undefined, what: string): T | undefined {
  if (text === undefined) return undefined;
  return schema.safeParse(text.trim()).data ?? refuse(`${annotation} must be ${what}, not ${JSON.stringify(text)}`);
}

/** The `topologyRequest` that a template's annotations stand for, if any. Throws a BadTopologyRequest. */
export function topologyFieldsIn(annotations: Labels = {}): Fields | undefined {
  if (Object.values(TOPOLOGY_ANNOTATION).every((name) => annotations[name] === undefined)) return undefined;
  const layered = annotations[sliceLayers];
  const wholeNumber = z
    .string()
    .regex(/^\d{1,9}$/)
    .transform(Number);
  return {
    required: annotations[required]?.trim(),
    preferred: annotations[preferred]?.trim(),
    unconstrained: readAs(unconstrained, z.stringbool(), annotations[unconstrained], "true or false"),
    podSetSliceRequiredTopology: annotations[sliceLevel]?.trim(),
    podSetSliceSize: readAs(sliceSize, wholeNumber, annotations[sliceSize], "a whole number"),
    podsetSliceRequiredTopologyConstraints: layered === undefined ? undefined : readLayers(layered),
    podSetGroupName: annotations[group],
  };
}

const MAX_LAYERS = 3;
const LABEL_NAME = /^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;

function slicesIn(asked: Fields, count: number): Slice[] {
  const { podSetSliceRequiredTopology: level, podSetSliceSize: size } = asked;
  const layered = asked.podsetSliceRequiredTopologyConstraints;
  if (layered && (level !== undefined || size !== undefined))
    refuse(`${sliceLayers} conflicts with ${sliceLevel} and ${sliceSize}. Keep one way`);
  if ((level === undefined) !== (size === undefined)) refuse(`${sliceLevel} and ${sliceSize} go together. Set both`);
  if (layered && (!layered.length || layered.length > MAX_LAYERS))
    refuse(`${sliceLayers} must have from 1 to ${MAX_LAYERS} entries`);
  const slices = layered?.map(({ topology, size }) => ({ level: topology, size })) ?? [];
  if (level !== undefined && size !== undefined) slices.push({ level, size });
  slices.forEach(({ level, size }, at) => {
    const outer = slices[at - 1];
    if (slices.findIndex((each) => each.level === level) < at) refuse(`${sliceLayers} names ${level} twice`);
    if (size < 1 || (outer?.size ?? count) % size !== 0) {
      const whole = outer ? `slices of ${outer.size}` : `${count} pods`;
      refuse(`a slice size of ${size} does not divide its ${whole}. Change the size or the count`);
    }
  });
  return slices;
}

function annotationsOf({ template }: PodSet): Labels | undefined {
  const annotations = valueAt(template, ["metadata", "annotations"]);
  return annotations ? stringMap.safeParse(annotations).data : undefined;
}

/** Undefined if the pod set asks for no topology. Throws a BadTopologyRequest. */
export function topologyRequestOf(podSet: PodSet): TopologyRequest | undefined {
  const { topologyRequest, count } = podSet;
  const annotations = annotationsOf(podSet);
  if (!topologyRequest && !annotations) return undefined;
  const parsed = fields.safeParse(topologyRequest ?? {});
  if (!parsed.success) refuse(`its topologyRequest cannot be read (${describeProblems(parsed.error)})`);
  // The Workloads of earlier releases have only the annotations.
  const asked = Object.keys(parsed.data).length ? parsed.data : topologyFieldsIn(annotations);
  if (!asked) return undefined;

  const modes = [
    asked.required !== undefined ? required : [],
    asked.preferred !== undefined ? preferred : [],
    asked.unconstrained ? unconstrained : [],
  ].flat();
  if (modes.length > 1) refuse(`${modes.join(" and ")} conflict. Keep one`);
  const request = {
    required: asked.required,
    preferred: asked.preferred,
    slices: slicesIn(asked, count),
    group: asked.podSetGroupName,
  };
  const misspelt = levelsIn(request).find((level) => !LABEL_NAME.test(level));
  if (misspelt !== undefined) refuse(`the topology level ${JSON.stringify(misspelt)} is not the name of a node label`);
  if (request.group !== undefined) {
    if (!/\D/.test(request.group)) refuse(`${group} must be a name, not ${JSON.stringify(request.group)}`);
    if (request.slices.length) refuse(`${group} conflicts with slices. Keep one`);
    if (!levelsIn(request).length) refuse(`${group} needs ${required} or ${preferred}`);
  }
  return modes.length || request.slices.length ? request : undefined;
}

/**
 * The pod set with the `topologyRequest` that Kueue would give it. Annotations that are wrong give none, since the API
 * server might refuse it: the Workload then waits, and says what is wrong with them.
 */
export function withTopologyRequest(podSet: PodSet, ranks: Ranks | undefined): PodSet {
  try {
    if (!topologyRequestOf(podSet)) return podSet;
  } catch (error) {
    if (error instanceof BadTopologyRequest) return podSet;
    throw error;
  }
  const asked = topologyFieldsIn(annotationsOf(podSet));
  const topologyRequest = {
    ...asked,
    unconstrained: (asked?.required ?? asked?.preferred) ? undefined : asked?.unconstrained,
    podIndexLabel: ranks?.indexLabel,
    subGroupIndexLabel: ranks?.subGroups?.indexLabel,
    subGroupCount: ranks?.subGroups?.count,
  };
  return { ...podSet, topologyRequest };
}

/** Whether their templates have the same topology annotations. */
export function askSameTopology(podSets: readonly PodSet[], others: readonly PodSet[]): boolean {
  const asked = (podSet: PodSet) => {
    const annotations = annotationsOf(podSet);
    return Object.values(TOPOLOGY_ANNOTATION).map((name) => annotations?.[name]);
  };
  return isDeepStrictEqual(podSets.map(asked), others.map(asked));
}

/** Widest first. */
export const levelsIn = ({ required, preferred, slices }: TopologyRequest): string[] =>
  [required ?? preferred ?? [], slices.map(({ level }) => level)].flat();

/** Whether the pods may not run without it. */
export const isBinding = (request: TopologyRequest | undefined): boolean =>
  request !== undefined && (request.required !== undefined || request.slices.length > 0);

/** Why a Topology with these levels can never serve the request. */
export function whyLevelsUnsuited(request: TopologyRequest, levels: readonly string[]): string | undefined {
  const named = levelsIn(request);
  const unknown = named.find((level) => !levels.includes(level));
  if (unknown !== undefined) return `has no level ${unknown}, only ${levels.join(", ")}`;
  const at = named.findIndex((level, index) => levels.indexOf(level) < levels.indexOf(named[index - 1] ?? level));
  return at < 0 ? undefined : `has ${named[at]} above ${named[at - 1]}, so a slice would be wider than what holds it`;
}

/** What is wrong with the pod sets' requests as they are written, each alone or as a group. */
export function topologyProblem(podSets: readonly PodSet[]): string | undefined {
  const grouped: (TopologyRequest & { readonly count: number })[] = [];
  for (const podSet of podSets) {
    try {
      const request = topologyRequestOf(podSet);
      if (request?.group !== undefined) grouped.push({ ...request, count: podSet.count });
    } catch (error) {
      if (error instanceof BadTopologyRequest) return `in pod set ${podSet.name}, ${error.message}`;
      throw error;
    }
  }
  for (const [name, [first, second, ...more]] of Map.groupBy(grouped, (each) => each.group)) {
    if (!first || !second || more.length || (first.count !== 1 && second.count !== 1))
      return `the pod set group ${name} must be two pod sets: a leader of one pod, and its workers`;
    if (first.required !== second.required || first.preferred !== second.preferred)
      return `the pod sets of the group ${name} ask for different topology levels. Give both the same`;
  }
  return undefined;
}
