import { isDeepStrictEqual } from "node:util";
import type { Operation } from "rfc6902";
import { type AdmissionRequest, type Answer, allow, deny } from "../../model/webhooks/review.ts";
import { fieldsOf, OLDER_WORDS, RESPELLINGS, type Respelling, type Spec } from "../../model/webhooks/spellings.ts";
import { declaredFields } from "./declared.ts";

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

export type Respelt =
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
