import { execFile } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { promisify } from "node:util";
import { installOnce } from "../../bin/launcher/cache.js";
import { cachePath } from "../../bin/launcher/places.js";
import { PACKAGE_ROOT } from "../../lib/tools/sandbox/places.ts";

export const RELEASE = "623820d";

const run = promisify(execFile);

/** The released commit's own tree, with the packages of its own lock file. It takes a clone that has that commit. */
async function releasedTree(): Promise<string> {
  const name = `release-${RELEASE}`;
  const tree = cachePath(name);
  const marker = join(tree, ".complete");
  async function install() {
    rmSync(tree, { recursive: true, force: true });
    mkdirSync(tree);
    const archive = join(tree, "source.tar");
    await run("git", ["archive", "--output", archive, RELEASE], { cwd: PACKAGE_ROOT });
    await run("tar", ["-xf", archive], { cwd: tree });
    await run("npm", ["ci", "--ignore-scripts", "--omit=dev", "--no-audit", "--no-fund"], { cwd: tree });
    writeFileSync(marker, "");
  }
  await installOnce(name, () => existsSync(marker), install);
  return tree;
}

/**
 * Installs the released commit on empty clusters, and serves it until `cleanup` is disposed of. The RBAC, the CRDs, the
 * webhooks, the bundles and the local host are all its own, so every path here is a path in that commit.
 */
export async function serveRelease(cleanup, { directory, clusters, ...options }) {
  // Node's own loader, since a test runner's would build these files by today's settings.
  const load = createRequire(join(await releasedTree(), "package.json"));
  const { openClusters } = load("./lib/local/clusters/cluster.ts");
  const { grant } = load("./lib/local/install.ts");
  const { managerRbac, workerRbac } = load("./lib/deploy/rbac.ts");
  const { serveFleet } = load("./lib/local/fleet.ts");

  const { manager, workers } = openClusters(directory);
  await grant(manager, "kueue-system", managerRbac("kueue-system"));
  for (const worker of workers) await grant(worker, "kueue-system", workerRbac("kueue-system"));
  const { host } = await serveFleet(cleanup, {
    ...options,
    directory: join(directory, "released"),
    clusters: () => ({ ...clusters, ready: Promise.resolve({ manager, workers }) }),
  });
  return host;
}
