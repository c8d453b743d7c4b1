import { spawnSync } from "node:child_process";
import { accessSync, constants, existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { installOnce } from "./cache.js";
import { cachePath, isNewEnough, LOWEST_NODE } from "./places.js";
import { runStep } from "./run.js";

const KUBERNETES = "1.34.3";
/** The tests also run these: conda-forge's first builds of the oldest versions that Berth supports. */
const OLDEST_KUBERNETES = { manager: "1.32.2", worker: "1.30.3" };
const KUBERNETES_PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];
const NODE_PREFIX = `node-${LOWEST_NODE}`;
const KUBERNETES_PREFIX = `kubernetes-${KUBERNETES}`;
const INSTALLERS = ["micromamba", "mamba", "conda"];

function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

const searchPath = () => (process.env.PATH ?? "").split(delimiter).filter(Boolean);
const onPath = (name) =>
  searchPath()
    .map((folder) => resolve(folder, name))
    .filter(isProgram);

const markerOf = (name) => join(cachePath(name), ".complete");
const isCached = (name) => existsSync(markerOf(name));

/** Gives the folder that holds the programs of these packages. `wanted` says what they are for. */
async function fromCondaForge(name, packages, wanted, advice = `Try again, or put ${wanted.join(", ")} on PATH.`) {
  const prefix = cachePath(name);
  await installOnce(
    name,
    () => isCached(name),
    async () => {
      const [installer] = INSTALLERS.flatMap(onPath);
      if (!installer) throw new Error(`Install micromamba, mamba or conda, to fetch ${wanted.join(", ")}.`);
      rmSync(prefix, { recursive: true, force: true });
      const args = [
        "create",
        "--yes",
        "--prefix",
        prefix,
        "--override-channels",
        "--channel",
        "conda-forge",
        ...packages,
      ];
      await runStep(`Installing ${wanted.join(", ")} from conda-forge into ${prefix}`, installer, args).catch(
        (error) => {
          throw new Error(`${error.message} ${advice}`);
        },
      );
      writeFileSync(markerOf(name), "");
    },
  );
  return join(prefix, "bin");
}

const whatToInstall = (missing) =>
  `PATH lacks ${missing.join(", ")}. Install ${missing.length > 1 ? "them" : "it"}, or install micromamba, mamba or conda, ` +
  "and Berth will fetch what is missing from conda-forge.";

function findNode() {
  if (isNewEnough(process.version)) return process.execPath;
  return onPath("node").find((node) => isNewEnough(spawnSync(node, ["--version"], { encoding: "utf8" }).stdout));
}

const missingKubernetes = () => KUBERNETES_PROGRAMS.filter((name) => !onPath(name).length);

/** Throws before anything is installed, so that one message names all that the user has to provide. */
export function checkObtainable({ needsKubernetes }) {
  if (INSTALLERS.flatMap(onPath).length) return;
  const missing = [
    ...(isCached(NODE_PREFIX) || findNode() ? [] : [`Node ${LOWEST_NODE}`]),
    ...(isCached(KUBERNETES_PREFIX) || !needsKubernetes ? [] : missingKubernetes()),
  ];
  if (missing.length) throw new Error(whatToInstall(missing));
}

/** Gives the path of a Node that runs Berth. */
export async function ensureNode() {
  const install = () => fromCondaForge(NODE_PREFIX, [`nodejs=${LOWEST_NODE}`], [`Node ${LOWEST_NODE}`]);
  return findNode() ?? join(await install(), "node");
}

/** The environment for programs that look for Node on PATH. */
export function withNodeFirst(node) {
  const folders = onPath("node")[0] === node ? searchPath() : [dirname(node), ...searchPath()];
  return { ...process.env, PATH: folders.join(delimiter) };
}

/** Adds whatever is missing to the end of PATH, so that the user's own programs come first. */
export async function ensureKubernetes() {
  const missing = missingKubernetes();
  if (!missing.length) return;
  const packages = ["etcd", `kubernetes-server=${KUBERNETES}`, `kubernetes-client=${KUBERNETES}`];
  process.env.PATH = [...searchPath(), await fromCondaForge(KUBERNETES_PREFIX, packages, missing)].join(delimiter);
}

/** Gives the folder with the servers of the oldest Kubernetes that Berth supports for a "manager" or a "worker". */
export function oldestKubernetes(role) {
  const version = OLDEST_KUBERNETES[role];
  const packages = [`kubernetes-server=${version}`];
  return fromCondaForge(`kubernetes-server-${version}`, packages, [`Kubernetes ${version}`], "Try again.");
}

/** Keeps the download out of a test's time limit. If it fails, only the tests that need these versions fail. */
export async function prefetchOldestKubernetes() {
  for (const role of Object.keys(OLDEST_KUBERNETES))
    await oldestKubernetes(role).catch((error) => console.error(`berth: ${error.message}`));
}
