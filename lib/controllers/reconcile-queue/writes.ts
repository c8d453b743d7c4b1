import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import type { Target } from "../../clients/kube/client.ts";
import { resourceGroup } from "../../model/api/kueue.ts";
import type { MergePatch } from "../../model/api/merge-patch.ts";
import type { Draft, Resource } from "../../model/api/meta.ts";
import { isBeingDeleted } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";
import { toAmount } from "../../model/api/quantity.ts";
import { sourceOf } from "../../scheduling/volcano/projected.ts";
import { quotasIn } from "../../scheduling/volcano/quotas.ts";
import type { Wanted } from "../../scheduling/volcano/wanted.ts";
import type { Stored } from "./observe.ts";
import { keyOf, type Projection } from "./project.ts";

export type Write =
  | { readonly kind: "create"; readonly resource: Resource; readonly draft: Draft }
  | { readonly kind: "patch"; readonly resource: Resource; readonly target: Target; readonly patch: MergePatch }
  | { readonly kind: "delete"; readonly resource: Resource; readonly target: Target };

type Fields = Readonly<Record<string, unknown>>;

const withQuota = z.object({ resourceGroups: z.array(resourceGroup) });

/** A merge patch of the keys of `wanted` that differ, or undefined if none does. */
export function changedFields(wanted: Fields, stored: Fields = {}): Fields | undefined {
  const changed = Object.entries(wanted).filter(([key, value]) => !isDeepStrictEqual(value, stored[key]));
  return changed.length ? Object.fromEntries(changed.map(([key, value]) => [key, value ?? null])) : undefined;
}

/** The whole object, once what is wanted has been laid over what is stored. */
export const draftOf = ({ name, annotations, spec, initial }: Wanted, stored?: Stored): Draft => ({
  metadata: { name, labels: { [MARK.installedBy]: "berth" }, annotations },
  spec: { ...initial, ...stored?.object.spec, ...spec },
});

function writeFor(wanted: Wanted, stored: Stored | undefined): Write[] {
  const { resource, annotations, spec } = wanted;
  if (!stored) return [{ kind: "create", resource, draft: draftOf(wanted) }];
  const { metadata } = stored.object;
  const patch = {
    metadata: { annotations: changedFields(annotations, metadata.annotations) },
    spec: changedFields(spec, stored.object.spec),
  };
  return patch.spec || patch.metadata.annotations ? [{ kind: "patch", resource, target: metadata, patch }] : [];
}

function givesUpQuota(wanted: Wanted, stored: Stored | undefined): boolean {
  const after = quotasIn(withQuota.safeParse(wanted.spec).data?.resourceGroups);
  return quotasIn(withQuota.safeParse(stored?.object.spec).data?.resourceGroups).some(
    ({ name, nominalQuota }) =>
      toAmount(name, nominalQuota) > toAmount(name, after.find((each) => each.name === name)?.nominalQuota ?? 0),
  );
}

/** What turns `stored` into the projection. Quota leaves one object before it reaches another. */
export function planWrites({ wanted, frozen }: Projection, stored: readonly Stored[]): Write[] {
  const unclaimed = new Map(stored.map((each) => [keyOf(each.resource.kind, each.object.metadata.name), each]));
  const [shrinking, others]: [Write[], Write[]] = [[], []];
  for (const object of wanted) {
    const key = keyOf(object.resource.kind, object.name);
    const present = unclaimed.get(key);
    unclaimed.delete(key);
    (givesUpQuota(object, present) ? shrinking : others).push(...writeFor(object, present));
  }
  const unwanted = [...unclaimed.values()].filter(({ object }) => {
    const source = sourceOf(object);
    return source !== undefined && !frozen.has(source) && !isBeingDeleted(object);
  });
  const deletions = (holdingQuota: boolean): Write[] =>
    unwanted
      .filter(({ object }) => withQuota.safeParse(object.spec).success === holdingQuota)
      .map(({ resource, object }) => ({ kind: "delete", resource, target: object.metadata }));
  return [...deletions(true), ...shrinking, ...others, ...deletions(false)];
}
