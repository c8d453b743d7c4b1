import type { LabelSelector } from "../api/selector.ts";

/** Each webhook's path and function. API Gateway's routes and the webhook configurations both come from here. */
export const ROUTES = {
  mutateQueue: { path: "/queues/mutate", function: "mutate-queue" },
  validateQueue: { path: "/queues/validate/{key}", function: "validate" },
  mutateSpelling: { path: "/kueue/mutate", function: "mutate-spelling" },
  validateKueue: { path: "/kueue/validate", function: "validate" },
  mutateJob: { path: "/jobs/mutate/{key}", function: "mutate-job" },
  mutateOnWorker: { path: "/workers/{cluster}/mutate/{key}", function: "mutate-job" },
  notify: { path: "/notify/{cluster}/{key}", function: "notify" },
} as const;

export type RouteName = keyof typeof ROUTES;

/** A route that reads a cluster or publishes events takes a key. */
export const takesKey = (route: RouteName): boolean => ROUTES[route].path.includes("{key}");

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
