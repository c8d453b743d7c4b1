import { loadAll } from "js-yaml";
import { expect, test } from "vitest";
import { action, runAction } from "../../lib/controllers/deploy-crds/actions.ts";
import { renderFiles } from "../../lib/controllers/deploy-crds/render.ts";

const noCluster = () => Promise.reject(new Error("A cluster was touched."));
const inRegistry = (request) => runAction(action.parse({ mode: "registry", ...request }), noCluster);

test("registry mode names its files and touches no cluster, and its Destroy does nothing", async () => {
  const { files } = await inRegistry({ action: "deploy", bundles: ["vpa"] });
  expect(Object.keys(files)).toEqual(["crd-verticalpodautoscalers.yaml", "crd-verticalpodautoscalercheckpoints.yaml"]);
  expect(await inRegistry({ action: "destroy", bundles: ["vpa"] })).toEqual({ files: {} });
});

/** The verbs that cluster-wide roles give on Secrets. */
function onSecrets(options) {
  const text = renderFiles(["kueue"], { namespace: "berth", ...options }).get("rbac.yaml");
  const roles = loadAll(text).filter(({ kind }) => kind === "ClusterRole");
  return roles
    .flatMap(({ rules }) => rules)
    .flatMap(({ resources, verbs }) => (resources.includes("secrets") ? verbs : []));
}

test.each([
  [{}, []],
  [{ grants: { carry: true } }, ["get"]],
  [{ worker: true }, ["get"]],
  [{ worker: true, grants: { carry: true } }, ["get", "list", "create", "patch", "delete"]],
])("the rights on users' Secrets: %j", (options, verbs) => {
  expect(onSecrets(options)).toEqual(verbs);
});
