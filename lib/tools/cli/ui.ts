import type { Command } from "commander";
import { type NamespaceOptions, wholeNumber, withConnectOptions } from "./options.ts";

interface UiOptions extends NamespaceOptions {
  readonly port?: number;
}

async function serve(options: UiOptions): Promise<void> {
  const [{ connect }, { serveDashboard }] = await Promise.all([
    import("./connect.ts"),
    import("../dashboard/server.ts"),
  ]);
  const { client: manager, namespace } = connect(options);
  const stopped = new Promise((resolve) => process.once("SIGINT", resolve).once("SIGTERM", resolve));
  const cleanup = new AsyncDisposableStack();
  const address = await serveDashboard(cleanup, {
    manager,
    namespace: options.namespace ?? namespace,
    port: options.port,
  });
  console.log(`The dashboard is at ${address}`);
  console.log("Whoever opens that address on this machine sees what you may see. Ctrl-C stops it.");
  await stopped;
  await cleanup.disposeAsync();
  // A list that is under way, or a credential plugin, would keep the process alive.
  process.exit(0);
}

export function register(program: Command): void {
  withConnectOptions(program.command("ui"))
    .description("serve a live, read-only dashboard on this machine, with your credentials")
    .option("--port <number>", "the loopback port to listen on (default: a free one)", wholeNumber(0, 65_535))
    .option("-n, --namespace <name>", "whose jobs to show if you may not read the whole manager")
    .action(serve);
}
