import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { PACKAGE_ROOT } from "../../lib/local/places.ts";
import { bundleOptions } from "../../lib/stack/bundle.ts";

/** How to take each out: the functions to build again, and a passage of the source with what replaces it. */
export const SAFEGUARDS = {
  fence: { names: ["admit"], from: /await fence\(manager, each\)/, to: "true" },
  claim: {
    names: ["dispatch"],
    from: /const claim = await saveWorkloadStatus\(/,
    to: "const claim = await ((_manager, _read, next) => next)(",
  },
};

/** Looks through all the source, so that the passage may move. Throws unless it is there exactly once. */
export function locate(safeguard: string) {
  const { from, to } = SAFEGUARDS[safeguard];
  const matches = globSync(join(PACKAGE_ROOT, "lib/**/*.ts")).flatMap((path) => {
    const source = readFileSync(path, "utf8");
    return [...source.matchAll(new RegExp(from, "g"))].map(() => ({ path, contents: source.replace(from, to) }));
  });
  if (matches.length !== 1)
    throw new Error(`To take out ${safeguard}, lib must hold ${from} once, not ${matches.length} times.`);
  return matches[0];
}

/** Until `restore`, the tapped functions run from bundles that lack the safeguard. */
export async function takeOut(tap, safeguard: string) {
  const { names } = SAFEGUARDS[safeguard];
  const { path, contents } = locate(safeguard);
  const options = bundleOptions(PACKAGE_ROOT);
  async function bundle(name) {
    let isUsed = false;
    function load(file) {
      if (file.path !== path) return undefined;
      isUsed = true;
      return { contents, loader: "ts" };
    }
    const replace = { name: "take-out", setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, load) };
    const outfile = join(tap.directory, `${name}-without-${safeguard}.mjs`);
    await build({ ...options, plugins: [replace, ...options.plugins], entryPoints: [`functions/${name}.ts`], outfile });
    if (!isUsed) throw new Error(`To take out ${safeguard}, ${name} must import ${path}.`);
    return [name, outfile];
  }
  async function switchTo(bundles) {
    tap.bundles = bundles;
    await Promise.all(names.map((name) => tap.kill(name)));
  }
  await switchTo(Object.fromEntries(await Promise.all(names.map(bundle))));
  return { names, restore: () => switchTo({}) };
}
