import { mkdirSync, rmSync, statSync, utimesSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { cachePath } from "./places.js";

const HEARTBEAT_MS = 1000;
const ABANDONED_AFTER_MS = 15_000;

function tryLock(lock) {
  const touchedMs = statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
  if (Date.now() - touchedMs > ABANDONED_AFTER_MS) rmSync(lock, { recursive: true, force: true });
  try {
    mkdirSync(lock);
    return true;
  } catch (error) {
    if (error.code === "EEXIST") return false;
    throw error;
  }
}

/** Calls `install` unless `isDone`, and never in two runs at once. The lock is a folder that its holder keeps touching. */
export async function installOnce(name, isDone, install) {
  if (isDone()) return;
  const lock = cachePath(`${name}.lock`);
  try {
    mkdirSync(cachePath(""), { recursive: true });
  } catch (error) {
    throw new Error(`Cannot create ${cachePath("")} (${error.code}). Set XDG_CACHE_HOME to a folder that you own.`);
  }
  for (let polls = 0; !tryLock(lock); polls++) {
    if (polls === 0) console.error(`berth: Waiting for another run, which holds ${lock}`);
    await sleep(HEARTBEAT_MS * (0.5 + Math.random()));
  }
  const heartbeat = setInterval(() => utimesSync(lock, new Date(), new Date()), HEARTBEAT_MS);
  try {
    if (!isDone()) await install();
  } finally {
    clearInterval(heartbeat);
    rmSync(lock, { recursive: true, force: true });
  }
}
