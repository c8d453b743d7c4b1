import { expect, test } from "vitest";
import { referencesOf } from "../../lib/model/jobs/references.ts";

const found = (...specs) =>
  referencesOf(specs.map((spec) => ({ spec: { containers: [], ...spec } })))
    .map(({ type, name, optional }) => `${type.kind} ${name}${optional ? "?" : ""}`)
    .sort();

const volumes = (...sources) => ({ volumes: sources.map((source, at) => ({ name: `volume-${at}`, ...source })) });
const env = (...sources) => ({ containers: [{ env: sources.map((valueFrom) => ({ name: "A", valueFrom })) }] });
const envFrom = (...sources) => ({ containers: [{ envFrom: sources }] });
const projected = (...sources) => volumes({ projected: { sources } });
const [a, b] = [{ name: "a" }, { name: "b" }];
const maybe = (reference) => ({ ...reference, optional: true });

test.each([
  ["a volume claim", volumes({ persistentVolumeClaim: { claimName: "a" } }), ["PersistentVolumeClaim a"]],
  ["a ServiceAccount", { serviceAccountName: "a" }, ["ServiceAccount a"]],
  ["the ServiceAccount that every namespace has", { serviceAccountName: "default" }, []],
  ["a PriorityClass", { priorityClassName: "a" }, ["PriorityClass a"]],
  ["a RuntimeClass", { runtimeClassName: "a" }, ["RuntimeClass a"]],
  ["volumes", volumes({ secret: { secretName: "a" } }, { configMap: b }), ["ConfigMap b", "Secret a"]],
  ["projected volumes", projected({ secret: a }, { configMap: b }, { downwardAPI: {} }), ["ConfigMap b", "Secret a"]],
  [
    "variables",
    env({ secretKeyRef: a }, { configMapKeyRef: b }, { fieldRef: {} }, undefined),
    ["ConfigMap b", "Secret a"],
  ],
  ["whole environments", envFrom({ secretRef: a }, { configMapRef: b }), ["ConfigMap b", "Secret a"]],
  ["an init container's environment", { initContainers: [{ envFrom: [{ secretRef: a }] }] }, ["Secret a"]],
  ["a pull Secret, without which it may still start", { imagePullSecrets: [a] }, ["Secret a?"]],
  [
    "optional volumes",
    volumes({ secret: maybe({ secretName: "a" }) }, { configMap: maybe(b) }),
    ["ConfigMap b?", "Secret a?"],
  ],
  ["an optional projection", projected({ secret: maybe(a) }), ["Secret a?"]],
  ["an optional variable", env({ configMapKeyRef: maybe(a) }), ["ConfigMap a?"]],
  ["an optional environment", envFrom({ secretRef: maybe(a) }), ["Secret a?"]],
  ["two kinds of one name", envFrom({ secretRef: a }, { configMapRef: a }), ["ConfigMap a", "Secret a"]],
  ["what no object can be called", envFrom({ secretRef: { name: ".." } }, { secretRef: { name: "" } }), []],
  ["malformed volumes beside a sound reference", { volumes: "a", ...envFrom({ secretRef: b }) }, ["Secret b"]],
])("a pod that names %s", (_, spec, wanted) => {
  expect(found(spec)).toEqual(wanted);
});

test("an object is listed once, and is required if any pod set requires it", () => {
  const [required, optional] = [a, maybe(a)].map((secretRef) => envFrom({ secretRef }));
  expect(found(required, optional)).toEqual(["Secret a"]);
  expect(found(optional, required)).toEqual(["Secret a"]);
  expect(found(optional, optional)).toEqual(["Secret a?"]);
});
