import * as z from "zod";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { pathOf } from "../../clients/kube/paths.ts";
import { retrying } from "../../clients/kube/retry.ts";
import { apiVersionOf, type ObjectKey } from "../../model/api/meta.ts";
import { FIELD_MANAGER } from "../../model/api/names.ts";
import { workloads } from "../../model/api/workload.ts";
import { UNFINISHED } from "../../model/workload/phase.ts";

const fieldSet = z.record(z.string(), z.unknown());
const entry = z.looseObject({
  manager: z.string(),
  subresource: z.string().optional(),
  fieldsV1: z.looseObject({ "f:status": fieldSet.optional() }).optional(),
});
type Entry = z.infer<typeof entry>;

const withOwners = z.object({
  metadata: z.object({ resourceVersion: z.string(), managedFields: z.array(entry).default([]) }),
});

const KUEUES = "kueue-admission";
/** Kueue clears these by leaving them out of a server-side apply, which removes only what nobody else owns. */
const CLEARED = ["admission", "clusterName", "nominatedClusterNames", "requeueState", "resourceRequests"];

const isBerths = ({ manager, subresource }: Entry) => manager.startsWith(FIELD_MANAGER) && subresource === "status";

const union = (a: unknown = {}, b: unknown = {}): Record<string, unknown> => {
  const [left, right] = [fieldSet.parse(a), fieldSet.parse(b)];
  return Object.fromEntries(Object.keys({ ...left, ...right }).map((key) => [key, union(left[key], right[key])]));
};

/** Undefined if Berth owns nothing in the status. */
function ownersForKueue(entries: readonly Entry[]): Entry[] | undefined {
  if (!entries.some(isBerths)) return undefined;
  const kueues = entries.find(({ manager, operation }) => manager === KUEUES && operation === "Apply");
  const handed = entries
    .filter(isBerths)
    .flatMap(({ fieldsV1 }) => Object.entries(fieldsV1?.["f:status"] ?? {}))
    .filter(([field]) => CLEARED.includes(field.slice("f:".length)))
    .map(([field, inner]) => ({ [field]: inner }));
  const status = handed.reduce(union, kueues?.fieldsV1?.["f:status"] ?? {});
  const identity = { manager: KUEUES, operation: "Apply", apiVersion: apiVersionOf(workloads), subresource: "status" };
  return [
    ...entries.filter((each) => !isBerths(each) && each !== kueues),
    { ...identity, ...kueues, fieldsType: "FieldsV1", fieldsV1: { ...kueues?.fieldsV1, "f:status": status } },
  ];
}

/** Without this, Kueue could never take back a reservation that Berth made. */
export async function handFieldsToKueue(manager: KubeClient, { namespace, name }: ObjectKey): Promise<void> {
  const raw = await ignoring([404], manager.json("GET", pathOf(workloads, { namespace, name })));
  const read = raw === undefined ? undefined : withOwners.parse(raw).metadata;
  const managedFields = read && ownersForKueue(read.managedFields);
  if (!managedFields) return;
  const target = { namespace, name, resourceVersion: read.resourceVersion };
  await manager.patch(workloads, target, { metadata: { managedFields } });
}

/** For a Kueue that was started before the Workloads were made ready for it. */
export async function handAllFieldsToKueue(manager: KubeClient): Promise<void> {
  for (const key of await manager.listMetadata(workloads, { labelSelector: UNFINISHED }))
    await retrying(
      () => Number.POSITIVE_INFINITY,
      () => handFieldsToKueue(manager, key),
    );
}
