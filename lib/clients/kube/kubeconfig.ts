import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { load } from "js-yaml";
import * as z from "zod";
import { describeProblems } from "../../model/api/problems.ts";

/** Why a kubeconfig is not used. The message never quotes the file. */
export class KubeconfigError extends Error {
  readonly reason: "BadKubeConfig" | "InsecureKubeConfig";

  constructor(reason: KubeconfigError["reason"], message: string) {
    super(message);
    this.reason = reason;
  }
}

const text = z.string().optional();
const cluster = z.looseObject({ server: text, "certificate-authority-data": text, "tls-server-name": text });
const user = z.looseObject({ token: text, "client-certificate-data": text, "client-key-data": text, as: text });

const document = z.object({
  "current-context": text,
  clusters: z.array(z.object({ name: z.string(), cluster })),
  users: z.array(z.object({ name: z.string(), user: user.nullish() })),
  contexts: z.array(z.object({ name: z.string(), context: z.object({ cluster: z.string(), user: z.string() }) })),
});

const UNSAFE_FIELDS = {
  exec: "runs a program",
  "auth-provider": "loads a plugin",
  tokenFile: "reads a file",
  "token-file": "reads a file",
  "client-certificate": "reads a file",
  "client-key": "reads a file",
  "certificate-authority": "reads a file",
  "insecure-skip-tls-verify": "skips TLS verification",
  username: "sends a password",
  password: "sends a password",
};

const bad = (why: string) => new KubeconfigError("BadKubeConfig", `The kubeconfig ${why}.`);
const unsafe = (why: string) => new KubeconfigError("InsecureKubeConfig", `The kubeconfig ${why}.`);

function readDocument(source: string): z.infer<typeof document> {
  let raw: unknown;
  try {
    raw = load(source);
  } catch {
    throw bad("is not valid YAML or JSON"); // The parser's message would quote the lines around the fault.
  }
  const parsed = document.safeParse(raw);
  if (!parsed.success) throw bad(`is malformed (${describeProblems(parsed.error)})`);
  return parsed.data;
}

function requireHttps(server = ""): string {
  const url = URL.parse(server);
  if (url?.protocol !== "https:") throw unsafe("needs a server address that starts with https://");
  if (url.username || url.password) throw unsafe("has a password in its server address");
  return server.replace(/\/$/, "");
}

/** A server and its CA bundle, for callers that bring their own bearer token. */
export function kubeconfigForServer(server: string, caData: string): KubeConfig {
  const config = new KubeConfig();
  const name = "cluster";
  config.loadFromClusterAndUser({ name, server: requireHttps(server), caData, skipTLSVerify: false }, { name });
  return config;
}

/**
 * Reads a kubeconfig that someone else stored, and accepts only inline credentials over verified TLS.
 * The library's own loader opens files while it parses, so it is handed the checked fields alone.
 */
export function parseUntrustedKubeconfig(source: string): KubeConfig {
  const { clusters, users, contexts, "current-context": current } = readDocument(source);
  for (const entry of [...clusters.map((each) => each.cluster), ...users.map((each) => each.user ?? {})]) {
    const found = Object.entries(UNSAFE_FIELDS).find(([field]) => entry[field]);
    if (found) throw unsafe(`sets ${found[0]}, which ${found[1]}. Use an inline token or client certificate and CA`);
  }
  const context = contexts.find(({ name }) => name === current || (!current && contexts.length === 1))?.context;
  if (!context) throw bad("has no current-context, or names one that it does not define");
  const place = clusters.find(({ name }) => name === context.cluster)?.cluster;
  const identity = users.find(({ name }) => name === context.user)?.user;
  if (!place || !identity) throw bad("does not define the cluster and user of its current context");
  if (place["proxy-url"]) throw bad("sets proxy-url, which Berth does not support. Route to the cluster through a VPC");

  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: context.cluster,
      server: requireHttps(place.server),
      caData: place["certificate-authority-data"],
      tlsServerName: place["tls-server-name"],
      skipTLSVerify: false,
    },
    {
      name: context.user,
      token: identity.token?.trim(),
      certData: identity["client-certificate-data"],
      keyData: identity["client-key-data"],
      impersonateUser: identity.as,
    },
  );
  return config;
}
