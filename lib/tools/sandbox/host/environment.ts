import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Invocation, Outcome, Report } from "./messages.ts";

const LOAD_TIMEOUT_MS = 60_000;

export interface Launch {
  readonly nodeArguments: readonly string[];
  readonly variables: Readonly<Record<string, string>>;
  /** The open file that takes its output. */
  readonly logFile: number;
}

/** A process that runs one function, one invocation at a time. */
export class Environment {
  /** Settles when the bundle has loaded, or has failed to. */
  readonly loaded: Promise<Report>;
  readonly ended: Promise<void>;
  readonly #process: ChildProcess;
  #alive = true;
  #onReport: (report: Report) => void = () => undefined;

  constructor({ nodeArguments, variables, logFile }: Launch) {
    // Detached, so that Ctrl-C reaches the host alone and the host decides the order of stopping.
    this.#process = spawn(process.execPath, nodeArguments, {
      env: variables,
      stdio: ["ignore", logFile, logFile, "ipc"],
      detached: true,
    });
    this.#process.on("message", (report: Report) => this.#onReport(report));
    this.loaded = this.#nextReport(LOAD_TIMEOUT_MS);
    this.ended = new Promise((resolve) => {
      const end = (how: unknown) => {
        this.#alive = false;
        this.#onReport({ outcome: { kind: "failed", message: `Its process ended (${how}).` }, cpuMs: 0 });
        resolve();
      };
      this.#process.on("exit", (code, signal) => end(signal ?? `exit code ${code}`)).on("error", end);
    });
  }

  get alive(): boolean {
    return this.#alive;
  }

  run(payload: unknown, timeoutMs: number): Promise<Report> {
    const invocation: Invocation = { requestId: randomUUID(), deadlineMs: Date.now() + timeoutMs, payload };
    this.#process.send(invocation);
    return this.#nextReport(timeoutMs);
  }

  kill(): Promise<void> {
    this.#alive = false;
    this.#process.kill("SIGKILL");
    return this.ended;
  }

  #nextReport(timeoutMs: number): Promise<Report> {
    const { promise, resolve } = Promise.withResolvers<Report>();
    const timer = setTimeout(() => {
      const outcome: Outcome = { kind: "timedOut", message: `It timed out after ${timeoutMs / 1000} s.` };
      this.#onReport = () => resolve({ outcome, cpuMs: 0 });
      void this.kill();
    }, timeoutMs);
    this.#onReport = (report) => {
      clearTimeout(timer);
      resolve(report);
    };
    return promise;
  }
}
