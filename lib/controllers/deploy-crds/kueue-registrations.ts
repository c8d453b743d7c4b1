import { KUEUE } from "../../model/api/names.ts";
import type { Registration, Rule } from "../../model/webhooks/registration.ts";
import { OLDER_WORDS, RESPELLINGS, type Respelling } from "../../model/webhooks/spellings.ts";

// The rules name v1beta2 alone, and the API server converts a v1beta1 request to it. With Berth's CRDs that changes no
// field. With Kueue's own, Kueue's conversion takes the older spelling out, and the spelling webhook is not called.
export const kueueWrites = (...resources: string[]): Rule[] => [
  { apiGroups: [KUEUE.group], apiVersions: ["v1beta2"], resources, operations: ["CREATE", "UPDATE"] },
];

const common = { sideEffects: "None", matchPolicy: "Equivalent" } as const;
const failClosed = { ...common, failurePolicy: "Fail", timeoutSeconds: 10 } as const;
const failOpen = { ...common, failurePolicy: "Ignore", timeoutSeconds: 5 } as const;

const anyOf = (expressions: readonly string[]) => `(${expressions.join(" || ")})`;
const differs = (path: string) => `object${path} != oldObject${path}`;
const onlyIf = (name: string, expression: string) => ({ matchConditions: [{ name, expression }] });
const newOr = (expression: string) => `(oldObject == null || ${expression})`;

/** True only where the older spelling is in use and the write touches the setting. */
function touches({ older, current }: Respelling): string {
  const uses = (object: string) => anyOf(older.map((field) => `${object}.?spec.?${field}.hasValue()`));
  const changes = anyOf([...older, current].map((field) => differs(`.?spec.?${field}`)));
  return `(oldObject == null ? ${uses("object")} : (${uses("object")} || ${uses("oldObject")}) && ${changes})`;
}

const usesOlderWord = Object.entries(OLDER_WORDS).map(
  ([field, word]) => `object.?spec.?flavorFungibility.?${field}.orValue('') == '${word}'`,
);

const spellingRegistrations = [...RESPELLINGS].map(([kind, respellings]): Registration => {
  const plural = `${kind.toLowerCase()}s`;
  const reasons = [...respellings.map(touches), ...(kind === "ClusterQueue" ? usesOlderWord : [])];
  return {
    ...failClosed,
    stage: "Mutating",
    route: "mutateSpelling",
    name: `${plural}.spelling.berth.dev`,
    rules: kueueWrites(plural),
    ...onlyIf("older-spelling", anyOf(reasons)),
  };
});

/** No write to a status or to metadata calls any of these, and no write to a Workload in the v1beta2 spelling. */
export function kueueRegistrations(namespace: string): Registration[] {
  const validating = { stage: "Validating", route: "validateKueue" } as const;
  const newSpec = newOr(differs(".?spec"));
  const mayBeUnsupported = "(request.kind.kind != 'LocalQueue' || object.?spec.?fairSharing.hasValue())";
  return [
    ...spellingRegistrations,
    {
      ...validating,
      ...failClosed,
      name: "quota.validation.berth.dev",
      rules: kueueWrites("clusterqueues", "cohorts", "resourceflavors"),
      ...onlyIf("new-spec", newSpec),
    },
    {
      ...validating,
      ...failOpen,
      name: "unsupported.validation.berth.dev",
      rules: kueueWrites(
        "localqueues",
        "admissionchecks",
        "multikueueconfigs",
        "multikueueclusters",
        "topologies",
        "provisioningrequestconfigs",
      ),
      ...onlyIf("new-spec", `${mayBeUnsupported} && ${newSpec}`),
    },
    {
      ...validating,
      ...failOpen,
      name: "configuration.validation.berth.dev",
      rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE", "UPDATE"] }],
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
      ...onlyIf("new-configuration", `request.name == '${KUEUE.configMap}' && ${newOr(differs(".?data"))}`),
    },
  ];
}
