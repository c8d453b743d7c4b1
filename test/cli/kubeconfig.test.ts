import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { delimiter, join } from "node:path";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { connect } from "../../lib/tools/cli/connect.ts";
import { loopbackCertificate } from "../../lib/tools/sandbox/certificate.ts";
import { LOOPBACK, listen, sendJson } from "../../lib/tools/sandbox/loopback.ts";
import { aFolder } from "../local/berth.ts";

const certificate = await loopbackCertificate("echo");
const server = createServer(certificate, (request, reply) => sendJson(reply, 200, request.headers.authorization));
const address = `https://${LOOPBACK}:${await listen(server)}`;
afterAll(() => once(server.close(), "close"));
afterEach(() => vi.unstubAllEnvs());

const kubeconfig = (user = "{ token: secret }") => `current-context: main
clusters:
- { name: main, cluster: { server: "${address}", certificate-authority: ca.crt } }
contexts:
- { name: main, context: { cluster: main, user: me, namespace: team } }
users:
- { name: me, user: ${user} }
`;
const CREDENTIAL = {
  apiVersion: "client.authentication.k8s.io/v1",
  kind: "ExecCredential",
  status: { token: "secret" },
};

function saved(content) {
  const folder = aFolder();
  writeFileSync(join(folder, "ca.crt"), certificate.cert);
  writeFileSync(join(folder, "token"), "secret\n");
  writeFileSync(join(folder, "plugin"), `#!/bin/sh\necho '${JSON.stringify(CREDENTIAL)}'\n`, { mode: 0o755 });
  writeFileSync(join(folder, "config"), content);
  return join(folder, "config");
}

async function signIn(options) {
  const { client, namespace } = connect(options);
  return [await client.json("GET", "/"), namespace];
}

test.each([
  ["with a mark and CRLF", `\uFEFF${kubeconfig().replaceAll("\n", "\r\n")}`],
  ["from PowerShell, in UTF-16", Buffer.from(`\uFEFF${kubeconfig()}`, "utf16le")],
  ["with a separator at its end", `${kubeconfig()}---\n`],
  ["with an anchor and a merge", `base: &base { token: secret }\n${kubeconfig("{ <<: *base }")}`],
  [
    "with an unfinished context",
    kubeconfig().replace("contexts:", 'contexts:\n- { name: new, context: { cluster: "" } }'),
  ],
  ["with a closing bracket under its key", `extra: [\n  1\n]\n${kubeconfig()}`],
  ["with a token file beside it", kubeconfig("{ tokenFile: token }")],
  ["with a plugin beside it", kubeconfig(`{ exec: { apiVersion: ${CREDENTIAL.apiVersion}, command: ./plugin } }`)],
])("a kubeconfig %s works", async (_, content) => {
  expect(await signIn({ kubeconfig: saved(content) })).toEqual(["Bearer secret", "team"]);
});

test("of the files in KUBECONFIG, absent and empty ones are passed over, and the first to define a name wins", async () => {
  const files = ["absent", saved(""), saved("users: [{ name: me, user: { token: first } }]"), saved(kubeconfig())];
  vi.stubEnv("KUBECONFIG", files.join(delimiter));
  expect(await signIn({})).toEqual(["Bearer first", "team"]);
});

test.each([
  [kubeconfig('{ token: "secret }'), /cannot be read: line \d+ is not valid/],
  [kubeconfig("secret"), /users.*user/],
  ["secret", /cannot be read/],
  ["", /no current context. Pass --context. It defines none/],
  [kubeconfig().replace("user: me", "user: you"), /names the user you/],
  [kubeconfig().replace("https", "http"), /https/],
])("a mistake is named, and no credential is shown (%#)", (content, words) => {
  const attempt = () => connect({ kubeconfig: saved(content) });
  expect(attempt).toThrow(words);
  expect(attempt).not.toThrow("secret");
});
