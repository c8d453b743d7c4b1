import { text } from "node:stream/consumers";
import { inspect } from "node:util";
import { afterAll, afterEach, beforeEach, expect, test, vi } from "vitest";
import type { Transport } from "../../lib/clients/kube/transport.ts";
import { type Call, fault, stubAws, xmlFault } from "./aws-stub.ts";
import { signedUrl, startEchoServer } from "./echo-server.ts";

const MINUTE_MS = 60_000;
const role = (name: string) => `arn:aws:iam::111122223333:role/${name}`;

const aws = stubAws();
const cleanup = new AsyncDisposableStack();
const { server, caData, kubeconfig } = await startEchoServer(cleanup);
const worker = { clusterName: "gpu", region: "eu-west-2", server, certificateAuthorityData: caData };
const formerCa = (await startEchoServer(cleanup)).caData;
let access: typeof import("../../lib/clients/aws/cluster-access.ts");

/** Names the key after the role and the time, so that a token shows which session signed it. */
function grantSession({ body }: Call) {
  const key = `${new URLSearchParams(body).get("RoleArn")?.split("/")[1]}-${new Date().toISOString().slice(11, 16).replace(":", "")}`;
  const expiration = new Date(Date.now() + 60 * MINUTE_MS).toISOString();
  return {
    body: `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>${key}</AccessKeyId>
      <SecretAccessKey>hidden</SecretAccessKey><SessionToken>hidden</SessionToken><Expiration>${expiration}</Expiration>
      </Credentials></AssumeRoleResult></AssumeRoleResponse>`,
  };
}

const tokenSent = async (transport: Transport) =>
  text(await transport({ method: "GET", path: "/", headers: {}, signal: new AbortController().signal }));

async function signatureSent(transport: Transport) {
  const { host, searchParams } = signedUrl(await tokenSent(transport));
  const key = searchParams.get("X-Amz-Credential")?.split("/")[0];
  return { host, key, at: searchParams.get("X-Amz-Date")?.slice(9, 13) };
}

beforeEach(async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: new Date("2026-03-01T12:00:00Z") });
  vi.stubEnv("BERTH_RUNTIME_ROLE", role("runtime"));
  vi.stubEnv("BERTH_INSTALLER_ROLE", undefined);
  for (const name of ["BERTH_MANAGER_SERVER", "BERTH_MANAGER_CA"]) vi.stubEnv(name, undefined);
  vi.resetModules();
  access = await import("../../lib/clients/aws/cluster-access.ts");
  const cluster = { endpoint: server, certificateAuthority: { data: caData } };
  aws.answer = (call) => (call.operation.startsWith("GET /clusters/") ? { body: { cluster } } : grantSession(call));
}, 60_000);
afterEach(() => vi.useRealTimers());
afterAll(() => cleanup.disposeAsync());

test("renews the token and then the session by the clock alone, each before it expires", async () => {
  const transport = access.eksTransport(worker);
  const seen = [];
  for (const time of ["12:00", "12:09", "12:16", "12:44", "12:55", "18:00"]) {
    vi.setSystemTime(new Date(`2026-03-01T${time}:00Z`));
    const { key, at } = await signatureSent(transport);
    seen.push(`${time}: signed ${at} by ${key}`);
  }
  expect(seen).toEqual([
    "12:00: signed 1200 by runtime-1200",
    "12:09: signed 1200 by runtime-1200",
    "12:16: signed 1216 by runtime-1200",
    "12:44: signed 1244 by runtime-1200",
    "12:55: signed 1255 by runtime-1255",
    "18:00: signed 1800 by runtime-1800",
  ]);
});

test("reaches another account through the runtime role, with one call a role however many requests wait", async () => {
  const transports = ["a", "b"].map((clusterName) =>
    access.eksTransport({ ...worker, clusterName, roleArn: role("far") }),
  );
  const signatures = await Promise.all([...transports, ...transports].map(signatureSent));
  expect(signatures).toEqual(Array(4).fill({ host: "sts.eu-west-2.amazonaws.com", key: "far-1200", at: "1200" }));
  expect(aws.calls.map(({ signer }) => signer)).toEqual(["own", "runtime-1200"]);
});

test("signs as the caller where no stack names a role", async () => {
  vi.stubEnv("BERTH_RUNTIME_ROLE", undefined);
  expect(await signatureSent(access.eksTransport(worker))).toMatchObject({ key: "own" });
  expect(aws.calls).toEqual([]);
});

test("finds an EKS manager by its name", async () => {
  const signature = await signatureSent(await access.managerTransport("eks:main"));
  expect(signature).toEqual({ host: "sts.us-east-1.amazonaws.com", key: "runtime-1200", at: "1200" });
});

test("the installer is itself on the manager, and the runtime role on workers", async () => {
  vi.stubEnv("BERTH_INSTALLER_ROLE", role("installer"));
  expect(await signatureSent(await access.managerTransport("eks:main"))).toMatchObject({ key: "installer-1200" });
  expect(await signatureSent(access.eksTransport(worker))).toMatchObject({ key: "runtime-1200" });
});

/** As the stack sets up a webhook. */
async function deployedWebhook(manager: string, ca = caData) {
  vi.stubEnv("BERTH_PARAMETERS", JSON.stringify({ manager }));
  vi.stubEnv("BERTH_RUNTIME_ROLE", undefined);
  vi.stubEnv("BERTH_MANAGER_SERVER", server);
  vi.stubEnv("BERTH_MANAGER_CA", ca);
  const { managerClient } = await import("../../lib/clients/lambda/manager.ts");
  return async () => (await managerClient()).connection.transport;
}

test("a webhook reaches an EKS manager without a call to AWS", async () => {
  aws.answer = () => fault(429, "TooManyRequestsException");
  const manager = await deployedWebhook("eks:main");
  expect(await signatureSent(await manager())).toMatchObject({ key: "own" });
  expect(aws.calls).toEqual([]);
});

test("asks EKS once for the manager's CA when it has been rotated since the deploy", async () => {
  const manager = await deployedWebhook("eks:main", formerCa);
  await Promise.all([1, 2, 3].map(async () => signatureSent(await manager())));
  vi.setSystemTime(Date.now() + 60 * MINUTE_MS);
  expect(await signatureSent(await manager())).toMatchObject({ at: "1300" });
  expect(aws.calls.map(({ operation }) => operation)).toEqual(["GET /clusters/main"]);
});

test("asks for a worker's rotated CA with the role that reaches it", async () => {
  const transport = access.eksTransport({ ...worker, certificateAuthorityData: formerCa, roleArn: role("far") });
  expect(await signatureSent(transport)).toMatchObject({ key: "far-1200" });
  expect(aws.calls.at(-1)).toMatchObject({ operation: "GET /clusters/gpu", signer: "far-1200" });
});

test.each([
  [fault(403, "AccessDeniedException"), /unknown CA.*AccessDeniedException.*Allow the role .* eks:DescribeCluster/],
  [{ body: { cluster: { endpoint: server, certificateAuthority: { data: formerCa } } } }, /self-signed certificate/],
])("sends no token to a server whose CA EKS does not confirm", async (reply, message) => {
  aws.answer = (call) => (call.operation === "AssumeRole" ? grantSession(call) : reply);
  const transport = access.eksTransport({ ...worker, certificateAuthorityData: formerCa });
  await expect(tokenSent(transport)).rejects.toThrow(message);
});

test("keeps the manager's kubeconfig while its store fails, and then takes the new one", async () => {
  const manager = await deployedWebhook("ssm:a");
  const holding = (token: string) => ({ body: { Parameter: { Value: kubeconfig(token) } } });
  const sent = [];
  for (const reply of [holding("first"), fault(400, "ThrottlingException"), holding("second")]) {
    aws.answer = () => reply;
    sent.push(await tokenSent(await manager()));
    vi.setSystemTime(Date.now() + 6 * MINUTE_MS);
  }
  expect(sent).toEqual(["first", "first", "second"]);
});

const stored = kubeconfig("stored");
test.each([
  ["ssm:/berth/manager", { Name: "/berth/manager", WithDecryption: true }, { Parameter: { Value: stored } }],
  ["secretsmanager:text", { SecretId: "text" }, { SecretString: stored }],
  ["secretsmanager:binary", { SecretId: "binary" }, { SecretBinary: btoa(stored) }],
])("reads the kubeconfig at %s", async (place, request, body) => {
  aws.answer = () => ({ body });
  expect(await tokenSent(await access.managerTransport(place))).toBe("stored");
  expect(aws.calls.map((call) => JSON.parse(call.body))).toEqual([request]);
});

test("a refused role is named without what AWS quoted, and is tried again", async () => {
  const transport = access.eksTransport(worker);
  aws.answer = () => xmlFault(403, "AccessDenied", "x-amz-security-token:hidden");
  const error = await tokenSent(transport).catch((thrown) => thrown);
  expect(error.message).toContain(`Could not assume the role ${role("runtime")} (AccessDenied).`);
  expect(inspect(error)).not.toContain("hidden");
  aws.answer = grantSession;
  expect(await signatureSent(transport)).toMatchObject({ key: "runtime-1200" });
});

test.each([
  ["ssm:gone", fault(400, "ParameterNotFound", "hidden"), "SSM parameter gone (ParameterNotFound)"],
  ["secretsmanager:cut", { body: '{"SecretString": hidden' }, "secret cut from Secrets Manager (SyntaxError)"],
  ["ssm:junk", { body: { Parameter: { Value: "token: [hidden" } } }, "not valid YAML"],
  ["eks:young", { body: { cluster: { status: "CREATING" } } }, "no endpoint yet; its status is CREATING"],
  ["main", { body: "" }, "Set the parameter manager to eks:NAME"],
])("the error for %s holds no secret", async (place, reply, message) => {
  aws.answer = () => reply;
  const error = await access.managerTransport(place).catch((thrown) => thrown);
  expect(error.message).toContain(message);
  expect(inspect(error)).not.toContain("hidden");
});

test.each([
  [{ region: "London" }, "spec.eks.region"],
  [{ roleArn: "berth-worker" }, "spec.eks.roleArn"],
  [{ server: server.replace("https", "http") }, "https://"],
])("refuses a worker with %o", (wrong, message) => {
  expect(() => access.eksTransport({ ...worker, ...wrong })).toThrow(message);
});
