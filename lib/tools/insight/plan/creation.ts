import type { KubeObject } from "../../../model/api/meta.ts";
import type { ResourceType } from "../../../model/api/resource.ts";
import type { AdmissionRequest } from "../../../model/webhooks/review.ts";

/** What an API server would ask a webhook about a new object. */
export function creationOf({ group, version, kind, plural }: ResourceType, object: KubeObject): AdmissionRequest {
  const { name, namespace } = object.metadata;
  const type = { kind: { group, version, kind }, resource: { group, version, resource: plural } };
  return { uid: "plan", ...type, name, namespace, operation: "CREATE", object };
}
