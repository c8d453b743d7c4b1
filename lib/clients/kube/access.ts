import * as z from "zod";
import type { KubeClient } from "./client.ts";

const review = z.object({ status: z.object({ allowed: z.boolean() }) });

export interface Access {
  readonly verb: string;
  readonly group: string;
  /** Its plural. */
  readonly resource: string;
  readonly namespace?: string | undefined;
}

/** Whether the cluster grants the client's own credentials this right. Everyone may ask. */
export async function isAllowed(client: KubeClient, resourceAttributes: Access): Promise<boolean> {
  const body = { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectAccessReview", spec: { resourceAttributes } };
  const answer = await client.json("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", { body });
  return review.parse(answer).status.allowed;
}
