import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, realpathSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { namespaces } from "../../model/api/core.ts";
import { type Parameters, parseParameters } from "../../model/api/parameters.ts";
import { ROUTES } from "../../model/webhooks/registration.ts";
import { INSTANCE_TYPES_XML } from "./autoscaler/ec2.ts";
import type { Cluster } from "./clusters/cluster.ts";
import { writePrivate } from "./clusters/identity.ts";
import type { FleetClusters } from "./fleet-clusters.ts";
import { Host, type HostOptions } from "./host/host.ts";
import { registerWorker } from "./install.ts";

/** Long enough for a sandbox that was just told to stop. */
const WAIT_MS = 3000;
const POLL_MS = 100;

const succeeds = (attempt: Promise<unknown>): Promise<boolean> => attempt.then(Boolean, () => false);

/** A listening socket is the lock, because it stops answering however its holder ends. */
async function lockDirectory(cleanup: AsyncDisposableStack, directory: string): Promise<void> {
  // A socket's path must be short, so it cannot lie in the folder itself.
  const digest = createHash("sha256").update(realpathSync(directory)).digest("hex").slice(0, 24);
  const path = join("/tmp", `berth-${process.getuid?.()}-${digest}.lock`);
  const server = cleanup.adopt(createServer((socket) => socket.destroy()).unref(), (each) => void each.close());
  for (const endMs = Date.now() + WAIT_MS; Date.now() < endMs; await sleep(POLL_MS)) {
    if (await succeeds(once(server.listen(path), "listening"))) return;
    const probe = connect(path);
    if (!(await succeeds(once(probe, "connect")))) rmSync(path, { force: true });
    probe.destroy();
  }
  throw new Error(`Another sandbox is serving ${directory}. Stop it, or choose another folder.`);
}

const INSTALLER = "deploy-crds";
const DEPLOY = { action: "deploy", bundles: ["kueue", "berth", "volcano"], webhooks: true };

export interface FleetOptions<C extends Cluster>
  extends Pick<HostOptions, "intercept" | "eventDelayMs" | "retryDelaysMs" | "backoffScale"> {
  /** An absolute path. */
  readonly directory: string;
  readonly params: Readonly<Record<string, string>>;
  /** Called once the parameters are checked and the folder is locked. */
  clusters(parameters: Parameters): FleetClusters<C>;
  /** False leaves all work to events. */
  readonly schedules?: boolean | undefined;
  onProgress?(message: string): void;
}

export interface Fleet<C extends Cluster = Cluster> {
  readonly directory: string;
  readonly manager: C;
  readonly workers: readonly C[];
  readonly host: Host;
}

/** Holds the host's addresses as JSON while it is serving. */
export const readyPath = (directory: string): string => join(directory, "ready");

/** The same for every start on the same manager, so that a new host may take over from the last. */
async function stackName({ client }: Cluster): Promise<string> {
  return `local-${(await client.getMetadata(namespaces, { name: "kube-system" }))?.uid}`;
}

/** Who a function is on the manager, as on EKS. */
function userOf(name: string) {
  if (name === INSTALLER) return "installer";
  return Object.values(ROUTES).some((route) => route.function === name) ? "webhooks" : "runtime";
}

/** Runs Berth on the given clusters until `cleanup` is disposed of. Every step may be repeated after a kill. */
export async function serveFleet<C extends Cluster>(
  cleanup: AsyncDisposableStack,
  options: FleetOptions<C>,
): Promise<Fleet<C>> {
  const { directory, params, intercept, eventDelayMs, retryDelaysMs, backoffScale, onProgress } = options;
  if ("manager" in params) throw new Error("The sandbox sets the parameter manager itself. Leave it out.");
  const parameters = parseParameters(params);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  await lockDirectory(cleanup, directory);
  const unready = () => rmSync(readyPath(directory), { force: true });
  unready();

  const clusters = options.clusters(parameters);
  const parametersFor = (name: string) => ({
    ...params,
    manager: `file:${clusters.managerKubeconfig(userOf(name))}`,
  });
  const stack = clusters.ready.then(({ manager }) => stackName(manager));
  const logDirectory = join(directory, "logs");
  const timing = { eventDelayMs, retryDelaysMs, backoffScale };
  const instanceTypesXml = clusters.hasStandInEc2 ? INSTANCE_TYPES_XML : undefined;
  const host = await Host.start(cleanup, {
    logDirectory,
    tableDirectory: join(directory, "history"),
    parametersFor,
    stack,
    intercept,
    instanceTypesXml,
    ...timing,
  });
  const { manager, workers } = await clusters.ready;

  onProgress?.("Starting the functions; deploy-crds installs the CRDs and webhooks");
  await Promise.all([host.invoke(INSTALLER, DEPLOY), host.warmUp()]);

  if (workers.length) onProgress?.(`Registering ${workers.map(({ name }) => name).join(", ")}`);
  const register = async (worker: C) => {
    await registerWorker(manager, parameters.namespace, worker.name, await clusters.workerKubeconfig(worker));
    await host.publish({ type: "ClusterChanged", name: worker.name });
  };
  await Promise.all(workers.map(register));

  if (options.schedules ?? true) host.startSchedules();
  cleanup.defer(unready);
  writePrivate(readyPath(directory), JSON.stringify(host.addresses));
  return { directory, manager, workers, host };
}
