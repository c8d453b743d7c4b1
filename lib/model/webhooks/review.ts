import type { Operation } from "rfc6902";
import * as z from "zod";

const object = z.record(z.string(), z.unknown());

const admissionRequest = z.object({
  uid: z.string().min(1).max(128),
  kind: z.object({ group: z.string().default(""), version: z.string(), kind: z.string() }),
  resource: z.object({ group: z.string().default(""), version: z.string(), resource: z.string() }),
  subResource: z.string().optional(),
  name: z.string().optional(),
  namespace: z.string().optional(),
  operation: z.enum(["CREATE", "UPDATE", "DELETE", "CONNECT"]),
  object: object.nullish(),
  oldObject: object.nullish(),
  dryRun: z.boolean().nullish(),
  userInfo: z.object({ username: z.string().optional() }).nullish(),
});
export type AdmissionRequest = z.infer<typeof admissionRequest>;

export const admissionReview = z.object({
  apiVersion: z.enum(["admission.k8s.io/v1", "admission.k8s.io/v1beta1"]),
  kind: z.literal("AdmissionReview"),
  request: admissionRequest,
});
export type AdmissionReview = z.infer<typeof admissionReview>;

export type Answer =
  | { readonly allowed: true; readonly patch?: readonly Operation[]; readonly warnings?: readonly string[] }
  | { readonly allowed: false; readonly message: string };

export const allow: Answer = { allowed: true };
export const deny = (message: string): Answer => ({ allowed: false, message });

/** The reply, in the version that was asked. `patch` and `patchType` come together or not at all. */
export function replyTo({ apiVersion, kind, request }: AdmissionReview, answer: Answer): object {
  const outcome = answer.allowed
    ? {
        ...(answer.patch?.length && {
          patchType: "JSONPatch",
          patch: Buffer.from(JSON.stringify(answer.patch)).toString("base64"),
        }),
        ...(answer.warnings?.length && { warnings: answer.warnings }),
      }
    : { status: { code: 403, reason: "Forbidden", message: answer.message } };
  return { apiVersion, kind, response: { uid: request.uid, allowed: answer.allowed, ...outcome } };
}
