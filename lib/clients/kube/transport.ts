import type { IncomingMessage } from "node:http";
import https from "node:https";
import { createSecureContext } from "node:tls";
import type { KubeConfig } from "@kubernetes/client-node/dist/config.js";

export interface HttpRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | undefined;
  readonly signal: AbortSignal;
}

/** Sends one request to an API server and gives the response as soon as its headers arrive. */
export type Transport = (request: HttpRequest) => Promise<IncomingMessage>;

const CREDENTIALS_TTL_MS = 30_000;
// Under the idle timeout of AWS's load balancers and NAT gateways, which drop a connection without a word.
const IDLE_SOCKET_MS = 50_000;

/**
 * Keep-alive connections with the credentials of `config`. The library's own clients shake hands for each request.
 * `bearerToken` replaces the kubeconfig's token, and is asked before every request so that it can renew by the clock.
 */
export function transportFor(config: KubeConfig, bearerToken?: () => Promise<string>): Transport {
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new Error("The kubeconfig has no current context with a cluster.");
  const { protocol, hostname, port, pathname } = new URL(cluster.server);
  const address = { protocol, hostname: hostname.replace(/^\[|\]$/g, ""), port };
  const prefix = pathname.replace(/\/$/, "");
  let pool: { agent: https.Agent; certificates: string } | undefined;
  let credentials: { options: https.RequestOptions; untilMs: number } | undefined;
  let usedAtMs = Date.now();

  /** An agent finds a socket by a name that holds the request's certificates, so they are given to it once instead. */
  function pooled({ ca, cert, key, ...rest }: https.RequestOptions): https.RequestOptions {
    const certificates = `${ca}${cert}${key}`;
    if (pool?.certificates !== certificates) {
      const secureContext = createSecureContext({ ca, cert, key });
      pool = { agent: new https.Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS, secureContext }), certificates };
    }
    return { ...rest, agent: pool.agent };
  }

  async function currentOptions(): Promise<https.RequestOptions> {
    if (credentials && Date.now() < credentials.untilMs) return credentials.options;
    const given: https.RequestOptions = { ...address };
    await config.applyToHTTPSOptions(given);
    credentials = { options: cluster?.proxyUrl ? given : pooled(given), untilMs: Date.now() + CREDENTIALS_TTL_MS };
    return credentials.options;
  }

  return async ({ method, path, headers, body, signal }) => {
    // No timer runs while Lambda has the environment frozen, so idle sockets are also judged by the clock.
    if (Date.now() - usedAtMs > IDLE_SOCKET_MS) {
      for (const socket of Object.values(pool?.agent.freeSockets ?? {}).flat()) socket?.destroy();
    }
    usedAtMs = Date.now();
    const options = await currentOptions();
    const authorization = bearerToken && { Authorization: `Bearer ${await bearerToken()}` };
    const request = { ...options, method, path: prefix + path, signal };
    request.headers = { ...options.headers, ...headers, ...authorization };
    return new Promise((resolve, reject) => {
      https.request(request, resolve).on("error", reject).end(body);
    });
  };
}
