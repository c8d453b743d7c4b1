import { isServed, ofServedGroups } from "../../lib/clients/kube/discovery.ts";
import { crds } from "../../lib/controllers/deploy-crds/crd.ts";
import { eventually } from "./wait.ts";

/** Has a cluster serve an operator's kind, with no schema and no operator. */
export async function serveKind({ client }, type) {
  const { group, version, kind, plural } = type;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: version, served: true, storage: true, schema }];
  const spec = { group, scope: "Namespaced", names: { kind, plural }, versions };
  await client.apply(crds, { metadata: { name: `${plural}.${group}` }, spec });
  await eventually(
    `${kind} is served`,
    async () => (await isServed(client, type)) && (await ofServedGroups(client, [type])).length,
  );
}
