import type { PendingWrite } from "../../model/api/events.ts";
import type { ObjectMeta } from "../../model/api/meta.ts";
import { pollUntil } from "../async.ts";
import type { KubeClient } from "./client.ts";
import { ignoring } from "./errors.ts";

const MAX_WAIT_MS = 3000;
const PAUSES_MS = { minTimeout: 4, maxTimeout: 400 };

function hasLanded({ uid, previousVersion }: PendingWrite, seen: ObjectMeta | undefined): boolean {
  return previousVersion === undefined ? seen?.uid === uid : seen?.resourceVersion !== previousVersion;
}

/**
 * Reads until the write that a change hook announced shows, and gives the last read.
 * The hook fires before the commit, and the write may yet be refused, so the wait is bounded.
 */
export async function readAfter<T extends { metadata: ObjectMeta }>(
  write: PendingWrite | undefined,
  read: () => Promise<T | undefined>,
): Promise<T | undefined> {
  let seen: T | undefined;
  const look = async () => {
    seen = await read();
    return !write || hasLanded(write, seen?.metadata);
  };
  await pollUntil(MAX_WAIT_MS, look, PAUSES_MS);
  return seen;
}

/** As `readAfter`, for a handler that does not need the object itself. */
export async function awaitCommit(client: KubeClient, write: PendingWrite | undefined): Promise<void> {
  if (!write) return;
  const landed = readAfter(write, async () => {
    const metadata = await client.getMetadata(write, write);
    return metadata && { metadata };
  });
  // Roles that Git applies may be a release behind. The handler may then miss the write, which the sweep makes up for.
  await ignoring([403], landed);
}
