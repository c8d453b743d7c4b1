import { parseConfiguration } from "../../model/api/configuration.ts";
import { type ConfigMap, configMaps } from "../../model/api/core.ts";
import {
  admissionChecks,
  clusterQueues,
  cohorts,
  localQueues,
  multiKueueClusters,
  multiKueueConfigs,
  resourceFlavors,
} from "../../model/api/kueue.ts";
import type { KubeObject, Resource } from "../../model/api/meta.ts";
import { KUEUE } from "../../model/api/names.ts";
import { describeProblems } from "../../model/api/problems.ts";
import { type AdmissionRequest, type Answer, allow, deny } from "../../model/webhooks/review.ts";
import * as unsupported from "../../model/webhooks/unsupported.ts";
import { clusterQueueProblems, cohortProblems, flavorProblems, localQueueProblems } from "./kueue-problems.ts";

/** Each line starts with the field that it is about. */
export interface Findings {
  /** Any of these refuses the object. */
  readonly problems: readonly string[];
  readonly warnings: readonly string[];
}

type Check = (object: unknown, before: unknown) => Findings;

const MAX_PROBLEMS_SHOWN = 10;
const NOTHING: Findings = { problems: [], warnings: [] };
const none = () => [];

function check<T extends KubeObject>(
  { kind, schema }: Resource<T>,
  problems: (object: T, before: T | undefined) => Iterable<string>,
  warnings: (object: T) => Iterable<string>,
): [string, Check] {
  const run: Check = (object, before) => {
    const { data, error } = schema.safeParse(object);
    if (error) return { problems: [describeProblems(error)], warnings: [] };
    return { problems: [...problems(data, schema.safeParse(before).data)], warnings: [...warnings(data)] };
  };
  return [kind, run];
}

const CONFIGURATION = `data[${KUEUE.configKey}]`;
const isConfiguration = ({ metadata }: ConfigMap) => metadata.name === KUEUE.configMap;

function* configurationProblems(configMap: ConfigMap): Generator<string> {
  if (!isConfiguration(configMap)) return;
  const { problem } = parseConfiguration(configMap.data?.[KUEUE.configKey]);
  if (problem) yield `${CONFIGURATION}: ${problem}`;
}

function* configurationWarnings(configMap: ConfigMap): Generator<string> {
  if (!isConfiguration(configMap)) return;
  const source = configMap.data?.[KUEUE.configKey];
  if (source === undefined) yield `${CONFIGURATION}: is missing, so the defaults apply`;
  const { ignored } = parseConfiguration(source);
  if (ignored.length) yield `${CONFIGURATION}: Berth ignores ${ignored.join(", ")}`;
}

const CHECKS = new Map([
  check(clusterQueues, clusterQueueProblems, unsupported.clusterQueueWarnings),
  check(cohorts, cohortProblems, none),
  check(resourceFlavors, flavorProblems, none),
  check(localQueues, localQueueProblems, none),
  check(admissionChecks, none, unsupported.admissionCheckWarnings),
  check(multiKueueConfigs, none, unsupported.multiKueueConfigWarnings),
  check(multiKueueClusters, none, unsupported.multiKueueClusterWarnings),
  check(configMaps, configurationProblems, configurationWarnings),
]);

/**
 * What is wrong with, or unsupported in, one of Kueue's objects or its Configuration ConfigMap. It needs no cluster.
 * The object must have the v1beta2 spelling (see `respell`). `before` is the stored object, on an update.
 */
export function findingsFor(kind: string, object: unknown, before?: unknown): Findings {
  return CHECKS.get(kind)?.(object, before) ?? NOTHING;
}

export function reviewKueueObject({ kind, object, oldObject }: AdmissionRequest): Answer {
  if (!object) return allow;
  const { problems, warnings } = findingsFor(kind.kind, object, oldObject);
  if (!problems.length) return { allowed: true, warnings };
  const more = problems.length - MAX_PROBLEMS_SHOWN;
  return deny(problems.slice(0, MAX_PROBLEMS_SHOWN).join("; ") + (more > 0 ? `; and ${more} more` : ""));
}
