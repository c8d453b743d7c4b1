import { isBuiltin } from "node:module";
import type { Plugin } from "esbuild";

const absent = (...names: string[]) =>
  names
    .map((name) => `export function ${name}() { throw new Error("${name} is left out of Berth's functions."); }`)
    .join("\n");

// KubeConfig constructs every authenticator, and asks each whether a user is its own.
const idleAuthenticator = (name: string) => `export class ${name} { isAuthProvider() { return false; } }`;

/** What KubeConfig imports for kinds of access that `parseUntrustedKubeconfig` refuses, and for its own clients. */
const KUBECONFIG_STAND_INS: Readonly<Record<string, string>> = {
  undici: absent("Agent", "ProxyAgent"),
  socks: absent("SocksClient"),
  "socks-proxy-agent": absent("SocksProxyAgent"),
  hpagent: absent("HttpProxyAgent", "HttpsProxyAgent"),
  "./gen/index.js": absent("createConfiguration", "ServerConfiguration"),
  "./middleware.js": absent("setHeaderMiddleware"),
  "./azure_auth.js": idleAuthenticator("AzureAuth"),
  "./gcp_auth.js": idleAuthenticator("GoogleCloudPlatformAuth"),
  "./exec_auth.js": idleAuthenticator("ExecAuth"),
  "./file_auth.js": idleAuthenticator("FileAuth"),
  "./oidc_auth.js": idleAuthenticator("OpenIDConnectAuth"),
  "node:child_process": "export default {};",
};

/** Lambda puts credentials in the environment, so the SDK's SSO, file, process and metadata providers never run. */
const ENVIRONMENT_CREDENTIALS = `export { fromEnv as defaultProvider } from "@aws-sdk/credential-provider-env";`;

const KUBECONFIG_MODULE = /@kubernetes[\\/]client-node[\\/]dist[\\/]config\.js$/;
const NAMESPACE = "stand-in";

/** Leaves out library code that no function can reach but that each cold start would parse and run. */
export const trimLibraries: Plugin = {
  name: "trim-libraries",
  setup(build) {
    const names = Object.keys(KUBECONFIG_STAND_INS).map((name) => name.replaceAll(".", "\\."));
    build.onResolve({ filter: new RegExp(`^(${names.join("|")})$`) }, ({ path, importer }) =>
      KUBECONFIG_MODULE.test(importer) ? { path, namespace: NAMESPACE } : undefined,
    );
    build.onLoad({ filter: /./, namespace: NAMESPACE }, ({ path }) => ({ contents: KUBECONFIG_STAND_INS[path] }));
    build.onLoad({ filter: /@aws-sdk[\\/]credential-provider-node[\\/]dist-es[\\/]index\.js$/ }, () => ({
      contents: ENVIRONMENT_CREDENTIALS,
    }));
  },
};

const BUILT_IN = "built-in";

/**
 * An ES import of one of Node's own modules evaluates all its lazy exports: `node:http` loads the whole of `fetch`.
 * This takes them as they are, and only when the code that needs them first runs.
 */
export const lazyBuiltIns: Plugin = {
  name: "lazy-built-ins",
  setup(build) {
    build.onResolve({ filter: /^[a-z]/ }, ({ path }) => (isBuiltin(path) ? { path, namespace: BUILT_IN } : undefined));
    build.onLoad({ filter: /./, namespace: BUILT_IN }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule(${JSON.stringify(path)});`,
    }));
  },
};
