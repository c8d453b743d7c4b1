import { webhookUrl } from "../../clients/manager/path-keys.ts";
import { mutatingWebhooks, validatingWebhooks } from "../../model/api/admission-registration.ts";
import type { Draft, Resource } from "../../model/api/meta.ts";
import { volcanoQueues } from "../../model/api/volcano.ts";
import { managerHookRegistrations } from "../../model/webhooks/change-hook.ts";
import { jobRegistrations } from "../../model/webhooks/job-registrations.ts";
import { type Registration, takesKey, webhookEntry } from "../../model/webhooks/registration.ts";
import { kueueRegistrations } from "./kueue-registrations.ts";

// `queues` leaves out `queues/status`, so a status write never waits for a function.
const current = { apiGroups: [volcanoQueues.group], apiVersions: [volcanoQueues.version], resources: ["queues"] };
const former = { apiGroups: ["scheduling.sigs.dev"], apiVersions: ["v1alpha2"], resources: ["queues"] };

const failClosed = { failurePolicy: "Fail", sideEffects: "None", timeoutSeconds: 10 } as const;

export const volcanoRegistrations: Registration[] = [
  {
    ...failClosed,
    stage: "Mutating",
    route: "mutateQueue",
    name: "mutatequeue.volcano.sh",
    rules: [current, former].map((rule) => ({ ...rule, operations: ["CREATE"] })),
  },
  {
    ...failClosed,
    stage: "Validating",
    route: "validateQueue",
    name: "validatequeue.volcano.sh",
    rules: [{ ...current, operations: ["CREATE", "UPDATE", "DELETE"] }],
    matchConditions: [
      {
        name: "more-than-labels-or-finalizers",
        expression: [
          "request.operation != 'UPDATE'",
          "object.?spec != oldObject.?spec",
          "object.metadata.?annotations != oldObject.metadata.?annotations",
        ].join(" || "),
      },
    ],
  },
];

/** The name of both of the manager's webhook configurations. */
export const WEBHOOK_CONFIGURATION = "berth";

/** Annotation on those configurations: the namespace whose control ConfigMap names their owner. */
export const NAMESPACE_ANNOTATION = "berth.dev/namespace";

export interface WebhookAddress {
  readonly apiUrl: string;
  readonly apiCaBundle?: string | undefined;
  /** The root of the path keys. Without it, the routes that take a key are left out. */
  readonly root?: string | undefined;
}

/** Every webhook that a manager calls. */
export function managerRegistrations(namespace: string, { volcano }: { readonly volcano: boolean }): Registration[] {
  return [
    ...jobRegistrations(namespace, volcano),
    ...kueueRegistrations(namespace),
    ...(volcano ? volcanoRegistrations : []),
    ...managerHookRegistrations(namespace),
  ];
}

/** A list of rules is one field to server-side apply. Without its default, two appliers of the same list conflict. */
const withScope = (registration: Registration): Registration => ({
  ...registration,
  rules: registration.rules.map((rule) => ({ scope: "*", ...rule })),
});

function entriesFor(registrations: readonly Registration[], { apiUrl, apiCaBundle, root }: WebhookAddress) {
  return registrations
    .filter(({ route }) => root !== undefined || !takesKey(route))
    .map(withScope)
    .map((each) => webhookEntry(each, { url: webhookUrl(apiUrl, root ?? "", each.route), caBundle: apiCaBundle }));
}

/** Without an address the configurations have no entries, and a later apply adds them. */
export function webhookConfigurations(
  namespace: string,
  registrations: readonly Registration[],
  address: WebhookAddress | undefined,
): { resource: Resource; draft: Draft }[] {
  const metadata = { name: WEBHOOK_CONFIGURATION, annotations: { [NAMESPACE_ANNOTATION]: namespace } };
  return Object.entries({ Mutating: mutatingWebhooks, Validating: validatingWebhooks }).map(([stage, resource]) => {
    const ofStage = registrations.filter((each) => each.stage === stage);
    return { resource, draft: { metadata, ...(address && { webhooks: entriesFor(ofStage, address) }) } };
  });
}
