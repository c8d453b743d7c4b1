import { expect, test } from "vitest";
import { parseUntrustedKubeconfig } from "../../lib/clients/kube/kubeconfig.ts";
import { PLANTED } from "./planted.ts";

const SERVER = "https://127.0.0.1:1";

const aKubeconfig = ({ cluster, user, unused = {} }) =>
  JSON.stringify({
    clusters: [{ name: "it", cluster: { server: SERVER, ...cluster } }],
    users: [
      { name: "it", user: { token: PLANTED, ...user } },
      { name: "unused", user: unused },
    ],
    contexts: [{ name: "it", context: { cluster: "it", user: "it" } }],
  });

function refusalOf(source) {
  try {
    parseUntrustedKubeconfig(source);
  } catch ({ reason, message }) {
    expect(message).not.toContain(PLANTED);
    return `${reason}: ${message}`;
  }
}

test("an inline token over verified TLS is used", () => {
  const config = parseUntrustedKubeconfig(aKubeconfig({}));
  expect(config.getCurrentCluster()).toMatchObject({ server: SERVER, skipTLSVerify: false });
  expect(config.getCurrentUser().token).toBe(PLANTED);
});

test.each([
  ["exec", { user: { exec: { command: PLANTED } } }],
  ["exec", { unused: { exec: { command: PLANTED } } }],
  ["auth-provider", { user: { "auth-provider": { name: PLANTED } } }],
  ...["tokenFile", "token-file", "client-certificate", "client-key", "username", "password"].map((field) => [
    field,
    { user: { [field]: PLANTED } },
  ]),
  ["certificate-authority", { cluster: { "certificate-authority": PLANTED } }],
  ["insecure-skip-tls-verify", { cluster: { "insecure-skip-tls-verify": true } }],
  ["https://", { cluster: { server: "http://127.0.0.1:1" } }],
  ["password in its server", { cluster: { server: `https://me:${PLANTED}@127.0.0.1:1` } }],
])("an unsafe kubeconfig is refused, naming %s", (words, parts) => {
  expect(refusalOf(aKubeconfig(parts))).toMatch(new RegExp(`^InsecureKubeConfig: .*${words}`));
});

test.each([
  ["a proxy", aKubeconfig({ cluster: { "proxy-url": `http://${PLANTED}@127.0.0.1:1` } })],
  ["a token that is no string", aKubeconfig({ user: { token: [PLANTED] } })],
  ["broken YAML", `token: ${PLANTED}\n\t: [`],
  ["no mapping", PLANTED],
])("one with %s is refused without being quoted", (_, source) => {
  expect(refusalOf(source)).toMatch(/^BadKubeConfig/);
});
