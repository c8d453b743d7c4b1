import { generateKeyPairSync, randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import * as z from "zod";
import { loopbackCertificate } from "../certificate.ts";

const user = z.enum(["admin", "installer", "runtime", "webhooks"]);
export type User = z.infer<typeof user>;

const GROUPS: Record<User, string> = {
  admin: "system:masters",
  installer: "berth:installer",
  runtime: "berth:runtime",
  webhooks: "berth:webhooks",
};

const token = () => randomBytes(24).toString("hex");

const identity = z.object({
  cert: z.string(),
  key: z.string(),
  signingKey: z.string(),
  // A folder from an earlier release lacks the users that came since.
  tokens: z.record(user, z.string().default(token)),
  port: z.int().optional(),
});

/** What a cluster keeps from one start to the next, so that its kubeconfigs stay good. */
export type Identity = z.infer<typeof identity>;

/** Readable by its owner alone, and never seen half written. */
export function writePrivate(path: string, content: string): string {
  writeFileSync(`${path}.new`, content, { mode: 0o600 });
  renameSync(`${path}.new`, path);
  return path;
}

export async function loadIdentity(home: string): Promise<Identity> {
  const path = join(home, "identity.json");
  if (existsSync(path)) return identity.parse(JSON.parse(readFileSync(path, "utf8")));
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return {
    ...(await loopbackCertificate("berth-cluster")),
    signingKey: privateKey.export({ type: "sec1", format: "pem" }).toString(),
    tokens: { admin: token(), installer: token(), runtime: token(), webhooks: token() },
  };
}

/** Gives the API server's flags that name the files. */
export function storeIdentity(home: string, stored: Identity) {
  const write = (file: string, content: string) => writePrivate(join(home, file), content);
  const rows = user.options.map((name) => `${stored.tokens[name]},berth-${name},berth-${name},${GROUPS[name]}\n`);
  const signingKey = write("service-account.key", stored.signingKey);
  write("identity.json", JSON.stringify(stored));
  return {
    "tls-cert-file": write("tls.crt", stored.cert),
    "tls-private-key-file": write("tls.key", stored.key),
    "token-auth-file": write("tokens.csv", rows.join("")),
    "service-account-key-file": signingKey,
    "service-account-signing-key-file": signingKey,
  };
}

export function kubeconfigText(name: string, server: string, { cert, tokens }: Identity, as: User): string {
  return dump({
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    clusters: [{ name, cluster: { server, "certificate-authority-data": Buffer.from(cert).toString("base64") } }],
    users: [{ name: `${name}-${as}`, user: { token: tokens[as] } }],
    contexts: [{ name, context: { cluster: name, user: `${name}-${as}` } }],
  });
}
