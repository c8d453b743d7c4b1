import { isReflectedIn } from "../../model/api/merge-patch.ts";
import { MARK } from "../../model/api/names.ts";
import { type CrdFacts, crdManifest, type LiveCrd, REVISION, REVISION_ANNOTATION, schemaOf } from "./crd.ts";

export type CrdPlan =
  | { readonly kind: "create" | "update" | "adopt" | "unchanged" }
  | { readonly kind: "foreign" | "newer" | "blocked"; readonly why: string };

export const isBerths = (live: Pick<LiveCrd, "metadata">): boolean =>
  live.metadata.labels?.[MARK.installedBy] === "berth";

export function installerOf({ metadata }: Pick<LiveCrd, "metadata">): string {
  return metadata.labels?.[MARK.installedBy] ?? metadata.labels?.["app.kubernetes.io/name"] ?? "another installer";
}

const blocked = (why: string): CrdPlan => ({ kind: "blocked", why });

/** Berth works on the CRD as it is, so it must serve the version that Berth reads. */
function leaveAlone(kind: "foreign" | "newer", why: string, facts: CrdFacts, live: LiveCrd): CrdPlan {
  const { version } = facts.resource;
  const served = live.spec.versions.find(({ name, served }) => served && name === version);
  if (!served) return blocked(`${why}, and does not serve ${version}. Upgrade it, or adopt it`);
  const lacksStatus = (facts.statusSubresource ?? schemaOf(facts).properties?.status) && !served.subresources?.status;
  return { kind, why: lacksStatus ? `${why}, and has no status subresource, so writes to /status will fail` : why };
}

function whyOverwritingLoses({ resource, olderVersions = [], retiredVersions = [] }: CrdFacts, live: LiveCrd) {
  const scope = resource.namespaced ? "Namespaced" : "Cluster";
  if (live.spec.scope !== scope) return `has scope ${live.spec.scope}, which cannot change to ${scope}`;
  // Without the conversion webhook, objects stored in another version would be read with the wrong field names.
  const converted = live.spec.conversion?.strategy === "Webhook";
  const readable = converted ? [resource.version] : [resource.version, ...olderVersions, ...retiredVersions];
  const stranded = live.status?.storedVersions?.filter((version) => !readable.includes(version)) ?? [];
  if (!stranded.length) return undefined;
  return `may hold objects stored as ${stranded.join(", ")}. Rewrite them as ${resource.version}, then take the older version out of status.storedVersions`;
}

/** What to do about one CRD. `adopt` overwrites a CRD of another installer, or of a newer Berth. */
export function planCrd(facts: CrdFacts, live: LiveCrd | undefined, adopt: boolean): CrdPlan {
  if (!live) return { kind: "create" };
  if (live.metadata.deletionTimestamp) {
    return blocked("is being deleted. Wait until it is gone; finalizers on its objects may be holding it");
  }
  const revision = Number(live.metadata.annotations?.[REVISION_ANNOTATION] ?? 0);
  if (!adopt && !isBerths(live)) return leaveAlone("foreign", `belongs to ${installerOf(live)}`, facts, live);
  if (!adopt && revision > REVISION) {
    return leaveAlone("newer", `is at revision ${revision}, newer than this Berth's ${REVISION}`, facts, live);
  }
  const loss = whyOverwritingLoses(facts, live);
  if (loss) return blocked(loss);
  if (!isBerths(live)) return { kind: "adopt" };
  return { kind: isReflectedIn(live, crdManifest(facts)) ? "unchanged" : "update" };
}
