import * as z from "zod";
import { apiGroup, kubeObject, objectMeta as metadata } from "./meta.ts";

const kind = apiGroup("admissionregistration.k8s.io", "v1");
const configuration = z.object({ metadata, webhooks: z.array(z.looseObject({ name: z.string() })).optional() });

export const mutatingWebhooks = kind(
  "MutatingWebhookConfiguration",
  "mutatingwebhookconfigurations",
  "Cluster",
  configuration,
);
export const validatingWebhooks = kind(
  "ValidatingWebhookConfiguration",
  "validatingwebhookconfigurations",
  "Cluster",
  configuration,
);
export const admissionPolicies = kind(
  "ValidatingAdmissionPolicy",
  "validatingadmissionpolicies",
  "Cluster",
  kubeObject,
);
export const admissionPolicyBindings = kind(
  "ValidatingAdmissionPolicyBinding",
  "validatingadmissionpolicybindings",
  "Cluster",
  kubeObject,
);
