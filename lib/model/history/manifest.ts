import { gunzipSync, gzipSync } from "node:zlib";
import { apiVersionOf } from "../api/meta.ts";
import { KUEUE, MARK } from "../api/names.ts";
import type { Parameters } from "../api/parameters.ts";
import { withValueAt } from "../jobs/field-path.ts";
import { type Job, managedByOf, withoutLocalFields } from "../jobs/job.ts";

// A job as it was submitted, kept so that it can be submitted again.

const MAX_PACKED_LENGTH = 48_000;
const OMITTED = "(left out of the history)";
/** kubectl's annotation repeats the whole job, with its environment. */
const NOT_KEPT: readonly string[] = [...Object.values(MARK), "kubectl.kubernetes.io/last-applied-configuration"];

const kept = (entries: Readonly<Record<string, string>> = {}) =>
  Object.fromEntries(Object.entries(entries).filter(([key]) => !NOT_KEPT.includes(key)));

/** For JSON.stringify or JSON.parse: gives each literal environment variable the value that `valueFor` says. */
const onVariables = (valueFor: (name: string, value: string) => string) => (key: string, value: unknown) =>
  key === "env" && Array.isArray(value)
    ? value.map((each) =>
        typeof each?.value === "string" ? { ...each, value: valueFor(each.name, each.value) } : each,
      )
    : value;

/** Undefined if none is to be kept, or it is too large. */
export function packManifest(job: Job, keep: Parameters["historySpecs"]): string | undefined {
  if (keep === "none") return undefined;
  const { kind } = job;
  const own = withoutLocalFields(job);
  // Its queue may run jobs elsewhere by the next time.
  const isDispatched = kind.managedBy && managedByOf(job) === KUEUE.multiKueue;
  const { metadata, spec } = isDispatched && kind.managedBy ? withValueAt(own, kind.managedBy, undefined) : own;
  const manifest = {
    apiVersion: apiVersionOf(kind),
    kind: kind.kind,
    metadata: { labels: kept(metadata.labels), annotations: kept(metadata.annotations) },
    spec,
  };
  const text = JSON.stringify(manifest, keep === "whole" ? undefined : onVariables(() => OMITTED));
  const packed = gzipSync(text).toString("base64");
  return packed.length > MAX_PACKED_LENGTH ? undefined : packed;
}

/** Throws if a value was left out and is not among `variables`, or one of those is not the job's. */
export function unpackManifest(packed: string, variables: ReadonlyMap<string, string>): unknown {
  const [missing, unused] = [new Set<string>(), new Set(variables.keys())];
  const fill = onVariables((name, value) => {
    if (value === OMITTED && !variables.has(name)) missing.add(name);
    unused.delete(name);
    return variables.get(name) ?? value;
  });
  const manifest: unknown = JSON.parse(gunzipSync(Buffer.from(packed, "base64")).toString(), fill);
  if (unused.size) throw new Error(`The job has no variable ${[...unused].join(", ")}.`);
  if (missing.size)
    throw new Error(`The history keeps no values. Give --env NAME=VALUE for ${[...missing].join(", ")}.`);
  return manifest;
}
