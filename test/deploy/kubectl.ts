import { execFile } from "node:child_process";
import { join } from "node:path";

/** Runs a program to its end. It never throws for an exit code, since refusals are what these tests look at. */
export function run(program: string, args: string[], input?: string, env = {}) {
  return new Promise<{ ok: boolean; out: string; err: string }>((resolve) => {
    const options = { env: { ...process.env, ...env }, maxBuffer: 2 ** 26 };
    const child = execFile(program, args, options, (error, out, err) => resolve({ ok: !error, out, err }));
    child.stdin.on("error", () => {}).end(input);
  });
}

export const berth = (args: string[], env?: object) =>
  run(process.execPath, [join(import.meta.dirname, "../../lib/tools/cli/start.ts"), ...args], undefined, env);

/** Runs kubectl on one cluster, with `manifest` as its file. */
export function kubectl({ kubeconfig }: { kubeconfig: string }, args: string[], manifest?: object) {
  const common = ["--kubeconfig", kubeconfig, "--cache-dir", `${kubeconfig}.cache`];
  return run("kubectl", [...common, ...args, ...(manifest ? ["-f", "-"] : [])], manifest && JSON.stringify(manifest));
}
