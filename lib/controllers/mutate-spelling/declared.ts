import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { fieldsOf, type Spec } from "../../model/webhooks/spellings.ts";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

const history = z.object({
  annotations: z.record(z.string(), z.string()).optional(),
  managedFields: z
    .array(z.object({ manager: z.string().optional(), operation: z.string(), fieldsV1: z.unknown() }))
    .optional(),
});

const historyOf = (object: Spec) => history.safeParse(object.metadata).data ?? {};

function appliedByClient(object: Spec, before: Spec): string[] {
  const text = historyOf(object).annotations?.[LAST_APPLIED];
  if (!text || text === historyOf(before).annotations?.[LAST_APPLIED]) return [];
  try {
    const manifest = fieldsOf(JSON.parse(text));
    // One that has a UID was read back from the cluster, so its author did not choose to write both spellings.
    return fieldsOf(manifest.metadata).uid ? [] : Object.keys(fieldsOf(manifest.spec));
  } catch {
    return [];
  }
}

function ownedByAppliers(object: Spec): Map<string | undefined, string[]> {
  const appliers = historyOf(object).managedFields?.filter(({ operation }) => operation === "Apply") ?? [];
  const owned = (fieldsV1: unknown) => Object.keys(fieldsOf(fieldsOf(fieldsV1)["f:spec"])).map((key) => key.slice(2));
  return new Map(appliers.map(({ manager, fieldsV1 }) => [manager, owned(fieldsV1)]));
}

function appliedByServer(object: Spec, before: Spec, changed: readonly string[]): string[] {
  const earlier = ownedByAppliers(before);
  return [...ownedByAppliers(object)].flatMap(([manager, owned]) => {
    const isWriter = !isDeepStrictEqual(owned, earlier.get(manager)) || changed.some((field) => owned.includes(field));
    return isWriter ? owned : [];
  });
}

/**
 * The fields of `spec` that stand in the manifest being applied, changed or not. Empty for an edit or a patch.
 * It tells a manifest that moved from one spelling to the other from a manifest that dropped the setting.
 */
export function declaredFields(object: Spec, before: Spec, changed: readonly string[]): ReadonlySet<string> {
  return new Set([...appliedByClient(object, before), ...appliedByServer(object, before, changed)]);
}
