import { spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";

/**
 * A shell stands between, and kills the program when its own input closes. That happens however this process ends,
 * SIGKILL included. Descriptor 3 is held by the program alone, so its closing says that the program has ended.
 */
const KEEPER = '"$@" </dev/null & exec 3>&-; read -r _; kill -KILL $! 2>/dev/null; wait 2>/dev/null';
const LOG_LINES_QUOTED = 3;

export interface Program {
  /** Resolves with an account of it if the program ends without having been stopped. */
  readonly crashed: Promise<Error>;
  stop(): Promise<void>;
}

/** Runs a program, given by its path or its name on PATH, until `cleanup` is disposed of. */
export function startProgram(
  cleanup: AsyncDisposableStack,
  name: string,
  flags: Readonly<Record<string, string | number | boolean>>,
  logPath: string,
): Program {
  if (cleanup.disposed) throw new Error(`${name} was not started: everything is being stopped.`);
  const log = openSync(logPath, "a");
  const written = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  const keeper = spawn("/bin/sh", ["-c", KEEPER, "berth", name, ...written], {
    stdio: ["pipe", log, log, "pipe"],
    // Without ETCD_* and proxy settings, which would change what the flags say.
    env: { PATH: process.env.PATH, GOGC: process.env.GOGC },
    detached: true,
  });
  closeSync(log);
  const ended = new Promise((resolve) => keeper.on("exit", resolve).on("error", resolve));
  let stopping = false;
  const stop = async () => {
    stopping = true;
    keeper.stdin?.destroy();
    await ended;
  };
  cleanup.defer(stop);
  const crashed = new Promise<Error>((resolve) => {
    keeper.stdio[3]?.on("close", () => {
      if (stopping) return;
      const lastLines = readFileSync(logPath, "utf8").trim().split("\n").slice(-LOG_LINES_QUOTED).join(" | ");
      resolve(new Error(`${name} ended. Its log, ${logPath}, closes with: ${lastLines}`));
      void stop();
    });
  });
  return { crashed, stop };
}
