import { volcanoQueues } from "../../model/api/volcano/queue.ts";
import type { Registration } from "../../model/webhooks/registration.ts";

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
