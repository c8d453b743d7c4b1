import * as z from "zod";
import { OBJECT_NAME } from "../../../controllers/deploy-crds/keywords.ts";
import { respell } from "../../../controllers/mutate-spelling/respell.ts";
import { findingsFor } from "../../../controllers/validate/findings.ts";
import { configMaps, pods } from "../../../model/api/core.ts";
import { displayName, type KubeObject, type Resource } from "../../../model/api/meta.ts";
import { KUEUE } from "../../../model/api/names.ts";
import { fieldPath } from "../../../model/api/problems.ts";
import { workloads } from "../../../model/api/workload.ts";
import { valueAt, withValueAt } from "../../../model/jobs/field-path.ts";
import type { FieldPath } from "../../../model/jobs/job-kind.ts";
import { batchJob } from "../../../model/jobs/kinds/batch-job.ts";
import { jobObject } from "../../../model/jobs/kinds.ts";
import { fieldsOf, type Spec } from "../../../model/webhooks/spellings.ts";
import { conform } from "./conform.ts";
import { closestMatch, type Diagnostic, type Finding, findingIn } from "./diagnostics.ts";
import { parseFile, type Written } from "./documents.ts";
import type { SourceFile } from "./files.ts";
import { builtInSchema, kindOf, type PlanKind } from "./kinds.ts";

/** An object that the manager would take. */
export interface Entry {
  readonly kind: PlanKind;
  /** As its resource's schema read it. */
  readonly object: KubeObject;
  readonly file: SourceFile;
  diagnostic(finding: Finding): Diagnostic;
}

export interface Manifests {
  readonly entries: Entry[];
  readonly mistakes: Diagnostic[];
  readonly warnings: Diagnostic[];
  /** The kinds that have no bearing on a plan. */
  readonly skipped: Set<string>;
}

const identity = z.looseObject({ apiVersion: z.string(), kind: z.string() });

/** A Configuration on its own, as Kueue's manuals show it, stands for the ConfigMap that would hold it. */
function asStored(written: z.infer<typeof identity>): z.infer<typeof identity> {
  if (written.kind !== "Configuration" || !written.apiVersion.startsWith(`config.${KUEUE.group}/`)) return written;
  const data = { [KUEUE.configKey]: JSON.stringify(written) };
  return { apiVersion: "v1", kind: configMaps.kind, metadata: { name: KUEUE.configMap }, data };
}

function templatePaths({ resource, job }: PlanKind, object: Spec): FieldPath[] {
  if (resource === workloads)
    return (
      workloads.schema.safeParse(object).data?.spec.podSets.map((_, at) => ["spec", "podSets", at, "template"]) ?? []
    );
  if (!job || job === batchJob) return [];
  try {
    return job.podGroups(jobObject.parse(object)).flatMap(({ template, derived }) => (derived ? [] : [template]));
  } catch {
    return []; // The job's webhook says what is wrong with it.
  }
}

function nameProblems({ metadata }: Spec): Finding[] {
  const { name, generateName } = fieldsOf(metadata);
  const findings: Finding[] = [];
  if (name) conform(OBJECT_NAME, name, ["metadata", "name"], findings);
  return name || generateName ? findings : [{ path: ["metadata", "name"], message: "is required" }];
}

/** Puts it through the stages of a create, and stops at the first that refuses it. */
async function review(
  kind: PlanKind,
  written: Spec,
): Promise<{ problems: Finding[]; warnings?: Finding[]; object?: KubeObject }> {
  const name = kind.resource.kind;
  const respelt = respell(name, written);
  if (respelt.kind === "contradictory") return { problems: [{ path: ["spec"], message: respelt.message }] };
  const object = Object.entries(respelt.changes).reduce(
    (all, [field, value]) => withValueAt(all, ["spec", field], value),
    written,
  );
  const problems: Finding[] = [];
  conform(await kind.schema(), object, [], problems);
  for (const path of templatePaths(kind, object)) {
    const template = valueAt(object, path);
    if (template) conform(await builtInSchema("V1PodTemplateSpec"), template, path, problems);
  }
  if (!problems.length) problems.push(...nameProblems(object));
  if (problems.length) return { problems };
  const { data, error } = kind.resource.schema.safeParse(object);
  for (const { path, message } of error?.issues ?? [])
    problems.push({ path: path.filter((step) => typeof step !== "symbol"), message });
  if (problems.length) return { problems };
  const found = findingsFor(name, object);
  return { problems: found.problems.map(findingIn), warnings: found.warnings.map(findingIn), object: data };
}

/** A typo in one of these keys is no error on a cluster, and the job then runs outside its queue or class. */
function labelWarnings({ metadata }: KubeObject): Finding[] {
  const keys = [KUEUE.queueName, KUEUE.priorityClass];
  return Object.keys(metadata.labels ?? {}).flatMap((key) => {
    const other = keys.find((each) => closestMatch(key.split("/").at(-1) ?? "", [each.split("/").at(-1) ?? ""]));
    const isTypo = other && other !== key && closestMatch(key, [other]);
    return isTypo
      ? { path: ["metadata", "labels", key], message: `Berth ignores this label. Did you mean ${other}?` }
      : [];
  });
}

async function readOne({ file, value, lineOf }: Written, namespace: string, into: Manifests): Promise<void> {
  const parsed = identity.safeParse(value).data;
  const given = valueAt(value, ["metadata", "name"]) ?? valueAt(value, ["metadata", "generateName"]) ?? "";
  const diagnostic = ({ path, message }: Finding): Diagnostic => ({
    file: file.name,
    line: lineOf(path),
    object: parsed && `${parsed.kind} ${typeof given === "string" ? given : ""}`.trim(),
    field: fieldPath(path) || undefined,
    message,
  });
  if (!parsed) {
    const isOtherFile = file.found && !valueAt(value, ["kind"]) && !valueAt(value, ["apiVersion"]);
    const message = `This is no Kubernetes object${isOtherFile ? ", and is skipped" : ": it needs an apiVersion and a kind"}.`;
    (isOtherFile ? into.warnings : into.mistakes).push(diagnostic({ path: [], message }));
    return;
  }
  const stored = asStored(parsed);
  const kind = kindOf(stored.apiVersion, stored.kind, Boolean(file.cluster));
  const isIdle =
    kind &&
    "resource" in kind &&
    kind.resource === pods &&
    !file.cluster &&
    !valueAt(stored, ["metadata", "labels", KUEUE.queueName]);
  if (!kind || isIdle) return void into.skipped.add(`${stored.kind} (${stored.apiVersion})`);
  if ("message" in kind) return void into.mistakes.push(diagnostic(kind));

  const { problems, warnings = [], object } = await review(kind, stored);
  into.mistakes.push(...problems.map(diagnostic));
  if (!object || problems.length) return;
  into.warnings.push(...[...warnings, ...labelWarnings(object)].map(diagnostic));
  const metadata = {
    ...object.metadata,
    name:
      object.metadata.name ||
      `${given}${into.entries.filter((each) => each.object.metadata.name.startsWith(String(given))).length + 1}`,
    namespace: kind.resource.namespaced ? object.metadata.namespace || namespace : undefined,
  };
  into.entries.push({ kind, object: { ...object, metadata }, file, diagnostic });
}

export const objectsIn = <T extends KubeObject>(entries: readonly Entry[], resource: Resource<T>): T[] =>
  entries.flatMap(({ kind, object }) => (kind.resource.kind === resource.kind ? [resource.schema.parse(object)] : []));

export const describeEntry = ({ kind, object }: Entry): string =>
  `${kind.resource.kind} ${displayName(object.metadata)}`;

/** Reads every object and finds every mistake. `namespace` is for the objects that name none. */
export async function readManifests(files: readonly SourceFile[], namespace: string): Promise<Manifests> {
  const manifests: Manifests = { entries: [], mistakes: [], warnings: [], skipped: new Set() };
  for (const file of files) {
    const { objects, mistakes } = parseFile(file);
    manifests.mistakes.push(...mistakes);
    if (!objects.length && !file.found)
      manifests.warnings.push({ file: file.name, line: 1, message: "It holds no object." });
    for (const written of objects) await readOne(written, namespace, manifests);
  }
  return manifests;
}
