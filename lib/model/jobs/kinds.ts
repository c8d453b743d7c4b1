import * as z from "zod";
import config from "#config";
import { groupOf, type OwnerReference, objectMeta, type Resource, type ResourceType } from "../api/meta.ts";
import { type JobKind, type JobObject, kindName } from "./job-kind.ts";
import { batchJob } from "./kinds/batch-job.ts";
import { describedKind, type JobKindDescription } from "./kinds/described.ts";
import { OPERATOR_KINDS } from "./kinds/index.ts";

const { jobKinds = [] }: { readonly jobKinds?: readonly (JobKind | JobKindDescription)[] } = config;
const configured = jobKinds.map((each) => ("podGroups" in each ? each : describedKind(each)));
const byName = new Map([batchJob, ...OPERATOR_KINDS, ...configured].map((kind) => [kindName(kind), kind]));

/** Every kind that Berth can queue. A kind in the user's config file replaces a built-in one of the same name. */
export const JOB_KINDS: readonly JobKind[] = [...byName.values()];

export const kindNamed = (name: string): JobKind | undefined => byName.get(name);

export const kindOfOwner = (owner: OwnerReference | undefined): JobKind | undefined =>
  owner && kindNamed(kindName({ kind: owner.kind, group: groupOf(owner.apiVersion) }));

const fields = z.record(z.string(), z.unknown());
export const jobObject = z.object({ metadata: objectMeta, spec: fields, status: fields.optional() });

export function resourceOf({
  group,
  version,
  kind,
  plural,
  namespaced = true,
}: (JobKind & { namespaced?: never }) | ResourceType): Resource<JobObject> {
  return { group, version, kind, plural, namespaced, schema: jobObject };
}
