import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { PACKAGE_ROOT } from "../../lib/tools/sandbox/places.ts";
import { bundleFunctions, bundleOptions, functionNames } from "../../lib/tools/stack/bundle.ts";
import { stubAws } from "../aws/aws-stub.ts";
import { signedUrl, startEchoServer } from "../aws/echo-server.ts";

const aws = stubAws();
const directory = mkdtempSync(join(tmpdir(), "berth-bundle-"));
afterAll(() => rmSync(directory, { recursive: true }));

async function run(source: string, configFile?: string) {
  const outfile = join(directory, "probe.mjs");
  const stdin = { contents: source, resolveDir: PACKAGE_ROOT };
  await build({ ...bundleOptions(PACKAGE_ROOT, configFile), stdin, outfile });
  return (await promisify(execFile)(process.execPath, [outfile])).stdout.trim();
}

describe("what goes into a function", async () => {
  const names = await functionNames(PACKAGE_ROOT);
  let modulesOf: (name: string) => string[];
  beforeAll(async () => {
    const entryPoints = names.map((name) => `functions/${name}.ts`);
    const options = { ...bundleOptions(PACKAGE_ROOT), entryPoints, outdir: "out", write: false };
    const { outputs } = (await build({ ...options, metafile: true })).metafile;
    modulesOf = (name) => Object.keys(outputs[`out/${name}.mjs`].inputs);
  }, 120_000);

  test.each(names)("%s holds no tooling and no library code that it cannot reach", (name) => {
    const unwanted =
      /^lib\/tools\/|node_modules\/(undici|socks|openid-client|jsonpath-plus)\/|client-node\/dist\/(gen\/|\w+_auth)|credential-provider-(sso|ini|process|http)\//;
    expect(modulesOf(name)).toContain(`functions/${name}.ts`);
    expect(modulesOf(name).filter((path) => unwanted.test(path))).toEqual([]);
  });

  test.each(["mutate-queue", "mutate-spelling"])("%s holds no client at all", (name) => {
    expect(modulesOf(name).filter((path) => /@aws-sdk|@kubernetes/.test(path))).toEqual([]);
  });
});

test("the trimmed libraries still reach a cluster in each way, and the bus", async () => {
  await using cleanup = new AsyncDisposableStack();
  const { server, caData, kubeconfig } = await startEchoServer(cleanup);
  const bodies = {
    GetParameter: { Parameter: { Value: kubeconfig("from-ssm") } },
    GetSecretValue: { SecretString: kubeconfig("from-secret") },
    "GET /clusters/main": { cluster: { endpoint: server, certificateAuthority: { data: caData } } },
    PutEvents: { Entries: [{ EventId: "1" }] },
  };
  aws.answer = ({ operation }) => ({ body: bodies[operation] });
  const printed = await run(`
    import { text } from "node:stream/consumers";
    import { putEvents } from "./lib/clients/aws/bus.ts";
    import { managerTransport } from "./lib/clients/aws/cluster-access.ts";
    for (const place of ["ssm:a", "secretsmanager:a", "eks:main"]) {
      const send = await managerTransport(place);
      console.log(await text(await send({ method: "GET", path: "/", headers: {} })));
    }
    await putEvents("bus", [{ type: "QueueChanged" }], 0);`);
  const [ssm, secret, eks] = printed.split("\n");
  expect([ssm, secret, signedUrl(eks).host]).toEqual(["from-ssm", "from-secret", "sts.us-east-1.amazonaws.com"]);
  expect(aws.calls.at(-1)).toMatchObject({ operation: "PutEvents", signer: "own" });
});

test("a function's HTTP clients do not load Node's fetch", async () => {
  const printed = await run(`
    import "./functions/dispatch.ts";
    console.log(process.moduleLoadList.filter((name) => /undici|NativeModule https$/.test(name)).join());`);
  expect(printed).toBe("NativeModule https");
});

test("a user's configuration, wherever it lies, replaces the default and can import berth-queue", async () => {
  mkdirSync(join(directory, "elsewhere"));
  const file = join(directory, "elsewhere/berth.config.ts");
  writeFileSync(file, `import * as berth from "berth-queue"; export default { exports: Object.keys(berth).sort() };`);
  const printed = await run(`import config from "#config"; console.log(config.exports.join());`, file);
  expect(printed).toBe(
    Object.keys(await import("../../lib/index.ts"))
      .sort()
      .join(),
  );
});

test("a configuration file that is named must exist", async () => {
  const request = { root: PACKAGE_ROOT, outDir: directory, configFile: join(directory, "typo.ts") };
  await expect(bundleFunctions(request)).rejects.toThrow("typo.ts does not exist");
});
