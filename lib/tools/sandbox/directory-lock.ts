import { createHash } from "node:crypto";
import { once } from "node:events";
import { realpathSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for a sandbox that was just told to stop. */
const WAIT_MS = 3000;
const POLL_MS = 100;

const succeeds = (attempt: Promise<unknown>): Promise<boolean> => attempt.then(Boolean, () => false);

/** A listening socket is the lock, because it stops answering however its holder ends. */
export async function lockDirectory(cleanup: AsyncDisposableStack, directory: string): Promise<void> {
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
