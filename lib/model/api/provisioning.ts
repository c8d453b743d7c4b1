import * as z from "zod";
import { apiGroup, kubeObject, objectMeta as metadata, stringMap } from "./meta.ts";

// Cluster Autoscaler's API for asking for all of a job's nodes at once.

/** The annotations by which pods claim what a request has provided. */
export const CONSUMES_REQUEST = "autoscaling.x-k8s.io/consume-provisioning-request";
export const PROVISIONING_CLASS = "autoscaling.x-k8s.io/provisioning-class-name";

const condition = z.object({ type: z.string(), status: z.string(), message: z.string().default("") });

const provisioningRequest = z.object({
  metadata,
  spec: z.object({
    provisioningClassName: z.string(),
    parameters: stringMap.optional(),
    podSets: z.array(z.object({ podTemplateRef: z.object({ name: z.string() }), count: z.int() })),
  }),
  status: z
    .object({ conditions: z.array(condition).optional(), provisioningClassDetails: stringMap.optional() })
    .optional(),
});
export type ProvisioningRequest = z.infer<typeof provisioningRequest>;

export const provisioningRequests = apiGroup("autoscaling.x-k8s.io", "v1")(
  "ProvisioningRequest",
  "provisioningrequests",
  "Namespaced",
  provisioningRequest,
);

export const podTemplates = apiGroup("", "v1")("PodTemplate", "podtemplates", "Namespaced", kubeObject);

/** The rights that Berth needs on both kinds. */
export const REQUEST_VERBS = ["get", "list", "create", "delete"];
