import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { PACKAGE_ROOT } from "../places.ts";
import { type Fate, type Hello, type Question, type Ruling, TAP_SOCKET, type Welcome } from "./protocol.ts";

export const PASS: Fate = { kind: "pass" };

/** A request that a function is about to send to an API server. It waits until its fate is decided. */
export interface Call extends Hello, Omit<Question, "id" | "url"> {
  readonly url: URL;
  /** Stops the caller's whole process, timers and all, until `until` settles. */
  freeze(until: Promise<unknown>): Promise<void>;
}

/** False if the process has ended. */
function signalProcess(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

/** Sees every request from a function to a cluster. Give `preload` to the host. */
export class Tap {
  readonly directory = mkdtempSync(join(tmpdir(), "berth-tap-"));
  readonly preload = pathToFileURL(join(this.directory, "preload.mjs")).href;
  readonly #environments = new Map<Socket, Hello>();
  /** For each function, a bundle that its new environments load in place of its own. */
  bundles: Readonly<Record<string, string>> = {};
  skewMs: (functionName: string) => number = () => 0;
  decide: (call: Call) => Fate | Promise<Fate> = () => PASS;

  static async start(cleanup: AsyncDisposableStack): Promise<Tap> {
    const tap = new Tap();
    const { directory } = tap;
    cleanup.defer(() => rmSync(directory, { recursive: true, force: true }));
    const entryPoints = [join(PACKAGE_ROOT, "lib/tools/sandbox/faults/preload.ts")];
    await build({
      entryPoints,
      outfile: join(directory, "preload.mjs"),
      bundle: true,
      format: "esm",
      platform: "node",
    });
    const server = createServer((socket) => tap.#serve(socket));
    await once(server.listen(join(directory, TAP_SOCKET)), "listening");
    // A stopped process would not notice that its host has gone.
    const killAll = () => void tap.kill();
    process.on("exit", killAll);
    cleanup.defer(() => void [process.off("exit", killAll), server.close(), killAll()]);
    return tap;
  }

  /** Ends the environments of one function, or of all. */
  async kill(functionName?: string): Promise<void> {
    const doomed = [...this.#environments].filter(([, each]) => !functionName || each.functionName === functionName);
    for (const [socket] of doomed) this.#signal(socket, "SIGKILL");
    // Until the host has reaped one, it could still hand it an invocation.
    while (doomed.some(([, { pid }]) => signalProcess(pid, 0))) await sleep(10);
  }

  #signal(socket: Socket, signal: NodeJS.Signals): void {
    const environment = this.#environments.get(socket);
    if (environment) signalProcess(environment.pid, signal);
  }

  #serve(socket: Socket): void {
    const say = (message: Welcome | Ruling) => socket.write(`${JSON.stringify(message)}\n`);
    let freezes = 0;
    const freeze = async (until: Promise<unknown>) => {
      if (freezes++ === 0) this.#signal(socket, "SIGSTOP");
      await Promise.allSettled([until]);
      if (--freezes === 0) this.#signal(socket, "SIGCONT");
    };
    socket.on("close", () => this.#environments.delete(socket)).on("error", () => undefined);
    createInterface({ input: socket })
      .on("error", () => undefined)
      .on("line", async (line) => {
        if (socket.readableEnded) return; // It was killed in the middle of this line.
        const known = this.#environments.get(socket);
        if (known) {
          const { id, url, ...rest }: Question = JSON.parse(line);
          say({ id, fate: await this.decide({ ...known, ...rest, url: new URL(url), freeze }) });
        } else {
          const hello: Hello = JSON.parse(line);
          this.#environments.set(socket, hello);
          say({ skewMs: this.skewMs(hello.functionName), entry: this.bundles[hello.functionName] });
        }
      });
  }
}
