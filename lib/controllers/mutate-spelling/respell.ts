import { isDeepStrictEqual } from "node:util";
import type { Operation } from "rfc6902";
import * as z from "zod";
import { type AdmissionRequest, type Answer, allow, deny } from "../../model/webhooks/review.ts";
import { fieldsOf, OLDER_WORDS, RESPELLINGS, type Respelling, type Spec } from "../../model/webhooks/spellings.ts";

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
function declaredFields(object: Spec, before: Spec, changed: readonly string[]): ReadonlySet<string> {
  return new Set([...appliedByClient(object, before), ...appliedByServer(object, before, changed)]);
}

type Lead = "older" | "current" | "both";

/** Which spelling the writer means. The other is made to follow it; "both" must agree. */
function leadOf({ older, current, forward }: Respelling, object: Spec, before: Spec | undefined): Lead {
  const spec = fieldsOf(object.spec);
  const stated = spec[current] === undefined ? "older" : forward(spec) === undefined ? "current" : "both";
  if (!before) return stated;
  const earlier = fieldsOf(before.spec);
  const changed = [...older, current].filter((field) => !isDeepStrictEqual(spec[field], earlier[field]));
  const declared = declaredFields(object, before, changed);
  const olderChanged = !isDeepStrictEqual(forward(spec), forward(earlier));
  if (olderChanged === changed.includes(current)) return stated;
  if (olderChanged) return declared.has(current) ? stated : "older";
  return older.some((field) => declared.has(field)) ? stated : "current";
}

function contradiction({ older, current, forward, backward }: Respelling, spec: Spec): string | undefined {
  if (isDeepStrictEqual(forward(spec), forward(backward(spec[current])))) return undefined;
  const shown = (field: string) => `spec.${field} (${JSON.stringify(spec[field])})`;
  const olderShown = older.filter((field) => spec[field] !== undefined).map(shown);
  return `${olderShown.join(" with ")} contradicts ${shown(current)}. They are the v1beta1 and v1beta2 spellings of one setting: keep one, or make them agree.`;
}

/** The fields to set; undefined takes one out. An object gains the older spelling only from its author. */
function followers({ older, current, forward, backward }: Respelling, spec: Spec, lead: Lead): Spec {
  if (lead === "older") return { [current]: forward(spec) };
  if (lead === "both" || forward(spec) === undefined) return {};
  const spelt = backward(spec[current]);
  return Object.fromEntries(older.map((field) => [field, spelt[field]]));
}

function withCurrentWords({ flavorFungibility }: Spec): Spec {
  const written = fieldsOf(flavorFungibility);
  const older = Object.entries(OLDER_WORDS).filter(([field, word]) => written[field] === word);
  if (!older.length) return {};
  return { flavorFungibility: { ...written, ...Object.fromEntries(older.map(([field]) => [field, "MayStopSearch"])) } };
}

type Respelt =
  | { readonly kind: "consistent"; readonly changes: Spec }
  | { readonly kind: "contradictory"; readonly message: string };

/** The changes to `spec` after which both spellings say what the writer meant. `before` is the stored object. */
export function respell(kind: string, object: Spec, before?: Spec): Respelt {
  const spec = fieldsOf(object.spec);
  const wanted = kind === "ClusterQueue" ? { ...withCurrentWords(spec) } : {};
  for (const respelling of RESPELLINGS.get(kind) ?? []) {
    const lead = leadOf(respelling, object, before);
    const message = lead === "both" ? contradiction(respelling, spec) : undefined;
    if (message) return { kind: "contradictory", message };
    Object.assign(wanted, followers(respelling, spec, lead));
  }
  const changes = Object.entries(wanted).filter(([field, value]) => !isDeepStrictEqual(spec[field], value));
  return { kind: "consistent", changes: Object.fromEntries(changes) };
}

export function reviewSpelling({ kind, object, oldObject }: AdmissionRequest): Answer {
  if (!object) return allow;
  // A manifest sent by `kubectl replace` has no generation. It is all that the writer means, as on a create.
  const isEdit = fieldsOf(object.metadata).generation !== undefined;
  const outcome = respell(kind.kind, object, (isEdit && oldObject) || undefined);
  if (outcome.kind === "contradictory") return deny(outcome.message);
  const patch = Object.entries(outcome.changes).map(([field, value]): Operation => {
    const path = `/spec/${field}`;
    return value === undefined ? { op: "remove", path } : { op: "add", path, value };
  });
  return { allowed: true, patch };
}
