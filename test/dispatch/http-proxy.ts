import { createServer } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { parseUntrustedKubeconfig } from "../../lib/clients/kube/kubeconfig.ts";
import { transportFor } from "../../lib/clients/kube/transport.ts";
import { secrets } from "../../lib/model/api/core.ts";
import { loopbackCertificate } from "../../lib/tools/sandbox/certificate.ts";
import { LOOPBACK, listen } from "../../lib/tools/sandbox/loopback.ts";

/**
 * Has Berth reach a worker through a proxy that sees each request, with the rights that it had.
 * `proxy.rule(request)` may give `delayMs`, or a `status` and `retryAfter` to answer with.
 */
export async function proxyWorker(manager, secretKey) {
  const { data } = await manager.client.get(secrets, secretKey);
  const upstream = transportFor(parseUntrustedKubeconfig(atob(data.kubeconfig)));
  const { cert, key } = await loopbackCertificate("proxy");
  const server = createServer({ cert, key }, async (request, response) => {
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    const {
      method,
      url: path,
      headers: { host, authorization, ...headers },
    } = request;
    try {
      const body = Buffer.concat(await request.toArray()).toString() || undefined;
      const { delayMs, status, retryAfter = 0 } = proxy.rule({ method, path }) ?? {};
      if (status) return response.writeHead(status, { "retry-after": retryAfter }).end("Not now.");
      if (delayMs) await sleep(delayMs, undefined, { signal: gone.signal });
      const answer = await upstream({ method, path, headers, body, signal: gone.signal });
      answer.on("error", () => response.destroy()).pipe(response.writeHead(answer.statusCode, answer.headers));
    } catch {
      response.destroy();
    }
  });
  const proxy = { rule: (_request) => undefined, stop: () => server.close().closeAllConnections() };
  const cluster = { server: `https://${LOOPBACK}:${await listen(server)}`, "certificate-authority-data": btoa(cert) };
  const kubeconfig = {
    "current-context": "proxy",
    contexts: [{ name: "proxy", context: { cluster: "proxy", user: "proxy" } }],
    clusters: [{ name: "proxy", cluster }],
    users: [{ name: "proxy", user: { token: "unused" } }],
  };
  await manager.client.patch(secrets, secretKey, { data: { kubeconfig: btoa(JSON.stringify(kubeconfig)) } });
  return proxy;
}
