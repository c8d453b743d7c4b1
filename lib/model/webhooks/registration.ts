import type { LabelSelector } from "../api/selector.ts";
import type { RouteName } from "./routes.ts";

export interface Rule {
  readonly apiGroups: readonly string[];
  readonly apiVersions: readonly string[];
  readonly resources: readonly string[];
  readonly operations: readonly ("CREATE" | "UPDATE" | "DELETE")[];
}

/** One entry of a webhook configuration, less the address, which its route gives. */
export interface Registration {
  readonly stage: "Mutating" | "Validating";
  readonly route: RouteName;
  readonly name: string;
  readonly rules: readonly Rule[];
  readonly failurePolicy: "Fail" | "Ignore";
  readonly sideEffects: "None" | "NoneOnDryRun";
  readonly timeoutSeconds: number;
  readonly matchPolicy?: "Exact" | "Equivalent";
  readonly objectSelector?: LabelSelector;
  readonly namespaceSelector?: LabelSelector;
  readonly matchConditions?: readonly { readonly name: string; readonly expression: string }[];
}

export interface Endpoint {
  readonly url: string;
  readonly caBundle?: string | undefined;
}

/** The entry as it stands in a Mutating- or ValidatingWebhookConfiguration. */
export function webhookEntry({ stage: _stage, route: _route, ...entry }: Registration, clientConfig: Endpoint) {
  return { ...entry, clientConfig, admissionReviewVersions: ["v1", "v1beta1"] };
}
