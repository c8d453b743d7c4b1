import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { secrets } from "../../model/api/core.ts";
import { MANAGER } from "../../model/api/names.ts";
import { ROUTES, type RouteName } from "../../model/webhooks/registration.ts";
import { ignoring } from "../kube/errors.ts";
import type { ManagerAccess } from "../services.ts";

/** Holds the root of all path keys: `current`, and `previous`, which is accepted too. */
export const KEYS_SECRET = "berth-path-keys";

const REREAD_MS = 60_000;
const REREAD_AFTER_MISMATCH_MS = 2000;

/** The key of `metrics` is a bearer token, and not part of a path. */
type KeyName = RouteName | "metrics";

export const deriveKey = (root: string, route: KeyName, cluster: string): string =>
  createHmac("sha256", root).update(`${route}\n${cluster}`).digest("base64url");

const newRoot = (): string => randomBytes(32).toString("base64");

/** The current root first. */
export async function readRoots({ manager, parameters }: ManagerAccess): Promise<readonly string[]> {
  const stored = await manager.get(secrets, { namespace: parameters.namespace, name: KEYS_SECRET });
  return [stored?.data?.current, stored?.data?.previous].filter((root): root is string => Boolean(root));
}

/** Gives the current root, and makes one if the manager has none. */
export async function ensureRoot(access: ManagerAccess): Promise<string> {
  const [current] = await readRoots(access);
  if (current) return current;
  const metadata = { namespace: access.parameters.namespace, name: KEYS_SECRET };
  await ignoring([409], access.manager.create(secrets, { metadata, data: { current: newRoot() } }));
  const [made] = await readRoots(access);
  if (!made)
    throw new Error(`Secret ${metadata.namespace}/${KEYS_SECRET} has no key "current". Delete it and deploy again.`);
  return made;
}

/**
 * Makes a new root current, and keeps the last one valid. The new one is accepted before anyone is given it: a
 * function that has just been sent a wrong key does not read the Secret again at once.
 */
export async function rotateRoot({ manager, parameters }: ManagerAccess): Promise<void> {
  const key = { namespace: parameters.namespace, name: KEYS_SECRET };
  const stored = await manager.get(secrets, key);
  const next = newRoot();
  const staged = await manager.patch(secrets, stored?.metadata ?? key, { data: { previous: next } });
  await sleep(1.5 * REREAD_AFTER_MISMATCH_MS);
  await manager.patch(secrets, staged.metadata, { data: { current: next, previous: stored?.data?.current } });
}

/** The address that `cluster` calls for `route`. It holds a key: never log it. */
export function webhookUrl(apiUrl: string, root: string, route: RouteName, cluster: string = MANAGER): string {
  return apiUrl + ROUTES[route].path.replace("{cluster}", cluster).replace("{key}", deriveKey(root, route, cluster));
}

/** A mismatch may mean that the keys were just rotated, so they are read again, but not more often than every 2 s. */
export async function isValidKey(access: ManagerAccess, route: KeyName, cluster: string, key: string) {
  const given = Buffer.from(key);
  const matches = (root: string) => {
    const expected = Buffer.from(deriveKey(root, route, cluster));
    return given.length === expected.length && timingSafeEqual(given, expected);
  };
  const { cache } = access.manager;
  const lifetimeMs = (found: readonly string[]) => (found.length ? REREAD_MS : 0);
  const roots = () => cache.get("path keys", lifetimeMs, () => readRoots(access));
  if ((await roots()).some(matches)) return true;
  const reread = await cache.get("path keys after a mismatch", REREAD_AFTER_MISMATCH_MS, () => {
    cache.forget("path keys");
    return roots();
  });
  return reread.some(matches);
}
