import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadIdentity } from "../../lib/tools/sandbox/clusters/identity.ts";

test("a folder from before the webhooks had a user keeps its tokens, and gains theirs", async () => {
  using home = mkdtempDisposableSync(join(tmpdir(), "berth-identity-"));
  const stored = { cert: "c", key: "k", signingKey: "s", tokens: { admin: "a", installer: "i", runtime: "r" } };
  writeFileSync(join(home.path, "identity.json"), JSON.stringify(stored));
  const tokens = { ...stored.tokens, webhooks: expect.stringMatching(/^[0-9a-f]{48}$/) };
  expect(await loadIdentity(home.path)).toEqual({ ...stored, tokens });
});
