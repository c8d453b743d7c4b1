import { createRequire } from "node:module";

// Every command loads this file. An import of one of Node's own modules would also load all that it exports lazily.
const require = createRequire(import.meta.url);
const { existsSync } = require("node:fs");
const { homedir } = require("node:os");
const { join, resolve, sep } = require("node:path");

export const ROOT = resolve(require("node:url").fileURLToPath(import.meta.url), "../../..");

/** An installed package has its dependencies already, and is built. A checkout has neither. */
export const IS_INSTALLED = ROOT.split(sep).includes("node_modules") || !existsSync(join(ROOT, "package-lock.json"));

export const cachePath = (name) => join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "berth", name);

export const LOWEST_NODE = 24;
export const isNewEnough = (version) => Number(/\d+/.exec(version ?? "")?.[0]) >= LOWEST_NODE;
