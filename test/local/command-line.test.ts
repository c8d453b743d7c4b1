import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { hasDependencies } from "../../bin/launcher/dependencies.js";
import { isLoopback } from "../../lib/tools/sandbox/loopback.ts";
import { aFolder, berth } from "./berth.ts";

function write(path, content, mode = 0o644) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode });
}

const oneLineWith = (words) => expect.stringMatching(new RegExp(`^berth: .*${words}.*\n$`));

describe("berth sandbox", () => {
  test.each([
    { args: "--worker 1", code: 2, says: "unknown option '--worker'" },
    { args: "--workers 1.5", code: 2, says: "whole number from 0 to 10" },
    { args: "--workers 0", code: 2, says: "--no-examples" },
    { args: "--event-delay 1s", code: 2, says: "whole number from 0 to 60000" },
    { args: "--param origin", code: 2, says: "name=value" },
    { args: "--clusters . --workers 1", code: 2, says: "cannot be used with" },
    { args: "--param colour=red", code: 1, says: "Unknown parameter colour" },
    { args: "--param gcInterval=30s", code: 1, says: "gcInterval: .*whole minutes" },
    { args: "--param manager=file:x", code: 1, says: "sets the parameter manager itself" },
    { args: "--clusters no-such-folder", code: 1, says: "no-such-folder does not exist" },
    { args: "--clusters examples", code: 1, says: "manager.kubeconfig does not exist" },
  ])("refuses $args", async ({ args, code, says }) => {
    expect(await berth(["sandbox", ...args.split(" ")]).ended).toEqual({ code, stdout: "", stderr: oneLineWith(says) });
  });

  test("does not overwrite a kubeconfig that it did not make", async () => {
    const path = join(aFolder(), "manager.kubeconfig");
    write(path, "mine");
    const { code, stderr } = await berth(["sandbox", "--dir", dirname(path)]).ended;
    expect([code, stderr, readFileSync(path, "utf8")]).toEqual([1, oneLineWith("--clusters"), "mine"]);
  });

  test.each([
    ["https://127.0.0.1:6443", true],
    ["https://localhost:6443", true],
    ["https://[::1]:6443", true],
    ["https://127.0.0.1.example.com", false],
    ["https://192.0.2.1", false],
    ["nonsense", false],
  ])("takes %s for loopback: %s", (server, expected) => {
    expect(isLoopback(server)).toBe(expected);
  });
});

describe("the launcher", () => {
  test("needs only Node for other commands", async () => {
    const { version } = JSON.parse(readFileSync("package.json", "utf8"));
    expect(await berth(["--version"], { PATH: aFolder() }).ended).toEqual({
      code: 0,
      stdout: `${version}\n`,
      stderr: "",
    });
  });

  test("says in one message what to install", async () => {
    const PATH = aFolder();
    write(join(PATH, "etcd"), "", 0o755);
    const { code, stderr } = await berth(["sandbox"], { PATH, XDG_CACHE_HOME: aFolder() }).ended;
    expect([code, stderr]).toEqual([1, oneLineWith("PATH lacks kube-apiserver, .*kubectl.*micromamba")]);
  });

  // The wrong flag ends each run as soon as its set-up is done.
  function withInstaller(script) {
    const PATH = aFolder();
    const calls = join(PATH, "calls");
    write(join(PATH, "mamba"), `#!/bin/sh\necho "$@" >>${calls}\n${script}\n`, 0o755);
    const launch = () => berth(["sandbox", "--wrong"], { PATH, XDG_CACHE_HOME: join(PATH, "cache") }).ended;
    return { launch, calls: () => (existsSync(calls) ? readFileSync(calls, "utf8").trim().split("\n") : []) };
  }

  test("installs once for runs side by side, from conda-forge alone", async () => {
    const { launch, calls } = withInstaller('/bin/mkdir -p "$4"; /bin/sleep 1');
    expect(await Promise.all([launch(), launch()])).toMatchObject([{ code: 2 }, { code: 2 }]);
    expect(calls()).toEqual([expect.stringContaining("--override-channels --channel conda-forge etcd")]);
  });

  test("does not trust an install that failed", async () => {
    const { launch, calls } = withInstaller('/bin/mkdir -p "$4"; exit 9');
    expect(await launch()).toMatchObject({ code: 1, stderr: expect.stringContaining("exit code 9") });
    await launch();
    expect(calls()).toHaveLength(2);
  });

  test.each([
    { title: "nothing is installed", installed: undefined, fresh: false },
    { title: "a version differs", installed: { a: { version: "1" } }, fresh: false },
    { title: "only another platform's package is absent", installed: { a: { version: "2" } }, fresh: true },
  ])("node_modules is fresh: $fresh, if $title", ({ installed, fresh }) => {
    const root = aFolder();
    const packages = { "": {}, a: { version: "2" }, b: { version: "1", optional: true } };
    write(join(root, "package-lock.json"), JSON.stringify({ packages }));
    if (installed) write(join(root, "node_modules/.package-lock.json"), JSON.stringify({ packages: installed }));
    expect(hasDependencies(root)).toBe(fresh);
  });
});
