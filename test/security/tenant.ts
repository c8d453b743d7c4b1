import * as z from "zod";
import { KubeClient } from "../../lib/clients/kube/client.ts";
import { apiGroup, objectMeta } from "../../lib/model/api/meta.ts";
import { aJob, jobs, scene } from "../support/index.ts";

const rbac = (kind, plural) =>
  apiGroup("rbac.authorization.k8s.io", "v1")(kind, plural, "Namespaced", z.looseObject({ metadata: objectMeta }));

/** A scene, and a user whose only right is to work with Jobs in its namespace. */
export async function tenantScene(fleet?) {
  const s = await scene(fleet);
  const { namespace } = s;
  const metadata = { name: "tenant" };
  const rules = [{ apiGroups: ["batch"], resources: ["jobs"], verbs: ["create", "get", "patch", "update", "delete"] }];
  await s.create(rbac("Role", "roles"), { metadata, rules });
  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "tenant" };
  await s.create(rbac("RoleBinding", "rolebindings"), {
    metadata,
    roleRef,
    subjects: [{ kind: "User", name: namespace }],
  });

  const { transport } = s.manager.client.connection;
  const asTenant = (request) =>
    transport({ ...request, headers: { ...request.headers, "impersonate-user": namespace } });
  const client = new KubeClient("the manager", asTenant, { fieldManager: "tenant", deadlineMs: 30_000 });
  await s.eventually("the tenant has its role", async () => !(await client.get(jobs, { namespace, name: "none" })));
  const tenant = {
    client,
    submit(name, request = {}, more = {}) {
      const job = aJob(namespace, name, request);
      return client.create(jobs, { ...job, metadata: { ...job.metadata, ...more } });
    },
    edit: (name, patch) => client.patch(jobs, { namespace, name }, patch),
  };
  /** Has `reconcile-job` look at the job to the end, so that a test can say what did not happen. */
  const reconcile = (name) =>
    s.handle("reconcile-job", { type: "JobChanged", namespace, job: { kind: "Job.batch", name } });
  return { ...s, tenant, reconcile };
}
