import { createHash } from "node:crypto";
import { existsSync, globSync, readFileSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rename, rm, stat, utimes } from "node:fs/promises";
import { join, resolve } from "node:path";
import { cacheDirectory, PACKAGE_ROOT } from "../places.ts";

const SOURCES = ["functions/**/*.ts", "lib/**/*.ts", "package.json", "package-lock.json"];
const UNUSED_FOR_MS = 3_600_000;
const MARK_USED_EVERY_MS = 300_000;

/** A folder of bundles that never changes while it is in use. */
class Bundles {
  readonly #directory: string;

  constructor(directory: string) {
    this.#directory = directory;
  }

  get functions(): string {
    return join(this.#directory, "functions");
  }

  get runtimeClient(): string {
    return join(this.#directory, "runtime-client.mjs");
  }

  get compileCache(): string {
    return join(this.#directory, "compiled");
  }
}

async function build(bundles: Bundles, root: string): Promise<void> {
  const [esbuild, { bundleFunctions }] = await Promise.all([import("esbuild"), import("../../stack/bundle.ts")]);
  await bundleFunctions({ root, outDir: bundles.functions });
  // Stripping its types at every cold start would cost more than the rest of the client.
  const entryPoints = [join(PACKAGE_ROOT, "lib/tools/sandbox/host/runtime-client.ts")];
  await esbuild.build({ entryPoints, outfile: bundles.runtimeClient, format: "esm", platform: "node" });
  await esbuild.stop();
}

function fingerprint(root: string): string {
  const hash = createHash("sha256");
  for (const base of new Set([root, PACKAGE_ROOT])) {
    for (const file of globSync(SOURCES, { cwd: base }).sort())
      hash.update(file).update(readFileSync(join(base, file)));
  }
  // What a user's configuration imports is not known here, so a build with one is never reused.
  if (existsSync(resolve("berth.config.ts"))) hash.update(crypto.randomUUID());
  return hash.digest("hex").slice(0, 16);
}

async function prune(cache: string): Promise<void> {
  for (const entry of await readdir(cache)) {
    const usedMs = (await stat(join(cache, entry)).catch(() => undefined))?.mtimeMs ?? Date.now();
    if (Date.now() - usedMs > UNUSED_FOR_MS) await rm(join(cache, entry), { recursive: true, force: true });
  }
}

/** Bundles `root`'s functions, unless the cache has them. A build appears there whole or not at all. */
export async function cachedBundles(cleanup: AsyncDisposableStack, root: string): Promise<Bundles> {
  const cache = join(cacheDirectory(), "bundles");
  const directory = join(cache, fingerprint(root));
  if (!existsSync(directory)) {
    await mkdir(cache, { recursive: true });
    const draft = await mkdtemp(join(cache, "draft-"));
    try {
      await build(new Bundles(draft), root);
      await rename(draft, directory);
    } catch (error) {
      await rm(draft, { recursive: true, force: true });
      if (!existsSync(directory)) throw error; // Otherwise another host finished the same build first.
    }
  }
  const markUsed = () => utimes(directory, new Date(), new Date()).catch(() => undefined);
  cleanup.adopt(setInterval(markUsed, MARK_USED_EVERY_MS).unref(), clearInterval);
  await markUsed();
  await prune(cache);
  return new Bundles(directory);
}
