import { createServer } from "node:https";
import { loopbackCertificate } from "../../lib/tools/sandbox/certificate.ts";
import { LOOPBACK, serve } from "../../lib/tools/sandbox/loopback.ts";

/** A TLS server that answers each request with its bearer token. */
export async function startEchoServer(cleanup: AsyncDisposableStack) {
  const certificate = await loopbackCertificate("echo");
  const echo = createServer(certificate, (request, response) =>
    response.end(request.headers.authorization?.replace("Bearer ", "")),
  );
  const server = `https://${LOOPBACK}:${await serve(cleanup, echo)}`;
  const caData = Buffer.from(certificate.cert).toString("base64");
  const kubeconfig = (token: string) =>
    JSON.stringify({
      clusters: [{ name: "echo", cluster: { server, "certificate-authority-data": caData } }],
      users: [{ name: "echo", user: { token } }],
      contexts: [{ name: "echo", context: { cluster: "echo", user: "echo" } }],
    });
  return { server, caData, kubeconfig };
}

/** What an EKS token asks STS. */
export const signedUrl = (token: string) =>
  new URL(Buffer.from(token.replace(/^k8s-aws-v1\./, ""), "base64url").toString());
