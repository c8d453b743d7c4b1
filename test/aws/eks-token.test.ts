import { expect, test } from "vitest";
import { eksToken } from "../../lib/clients/aws/eks-token.ts";
import { signedUrl } from "./echo-server.ts";
import signedByBotocore from "./eks-token.json" with { type: "json" };

function inOrder(token: string): string {
  const url = signedUrl(token);
  url.searchParams.sort();
  return url.href;
}

test.each(signedByBotocore)("signs as botocore does in $cluster.region", async (vector) => {
  const token = await eksToken(vector.cluster, vector.credentials, new Date(vector.signedAt));
  expect(token).toMatch(/^k8s-aws-v1\.[\w-]+$/);
  expect(inOrder(token)).toBe(inOrder(vector.token));
});
