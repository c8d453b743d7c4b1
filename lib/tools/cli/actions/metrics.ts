import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { deriveKey, readRoots } from "../../../clients/manager/path-keys.ts";
import { MANAGER } from "../../../model/api/names.ts";
import { messageOf } from "../../../model/api/problems.ts";
import { exposition, gaugesOf } from "../../../scheduling/reports/metrics.ts";
import { type FleetSource, openFleet } from "../../insight/source.ts";
import { isLoopback, LOOPBACK, listenAsAsked } from "../../sandbox/loopback.ts";
import { connect, openDeployment } from "../connect.ts";
import type { ConnectOptions } from "../options.ts";
import { print } from "../output/format.ts";
import { warn } from "../output/text.ts";

const RETRY_MS = 2000;

function textOf({ catalog, workloads }: FleetSource): string {
  if (!catalog) throw new Error("Metrics take the right to list queues, clusters and Workloads across the manager.");
  return exposition(gaugesOf(catalog, workloads, Date.now()));
}

/** While the manager cannot be followed, a scrape fails: stale figures would look like a quiet fleet. */
async function serve(first: FleetSource, open: () => Promise<FleetSource>, port: number): Promise<never> {
  let current: FleetSource | undefined = first;
  const answer = (host: string | undefined, url = ""): [status: number, text: string] => {
    // A web page can reach loopback under a name of its own.
    if (!isLoopback(`http://${host}`)) return [403, `Ask for ${LOOPBACK} or localhost.\n`];
    if (url.split("?")[0] !== "/metrics") return [404, "The metrics are at /metrics.\n"];
    try {
      return current ? [200, textOf(current)] : [503, "The manager is out of reach.\n"];
    } catch (error) {
      return [503, `${messageOf(error)}\n`];
    }
  };
  const server = createServer(({ headers, url }, response) => {
    const [status, text] = answer(headers.host, url);
    response.writeHead(status, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }).end(text);
  });
  console.log(`Serving http://${LOOPBACK}:${await listenAsAsked(server, port)}/metrics`);
  for (;;) {
    try {
      current ??= await open();
      await current.follow(new AbortController().signal, () => undefined);
    } catch (error) {
      warn(`Trying again in ${RETRY_MS / 1000} s: ${messageOf(error)}`);
    }
    current = undefined;
    await sleep(RETRY_MS);
  }
}

async function printScrapeConfig(options: ConnectOptions): Promise<void> {
  const access = await openDeployment(options);
  const [root] = await readRoots(access);
  if (!access.info || !root) throw new Error("Berth is not deployed on this cluster.");
  const { apiUrl, apiCaBundle } = access.info;
  const job = {
    job_name: "berth",
    scheme: "https",
    scrape_interval: "1m",
    scrape_timeout: "30s",
    authorization: { credentials: deriveKey(root, "metrics", MANAGER) },
    tls_config: apiCaBundle && { ca: Buffer.from(apiCaBundle, "base64").toString() },
    static_configs: [{ targets: [new URL(apiUrl).host] }],
  };
  await print({ output: "yaml" }, { scrape_configs: [job] }, () => "");
}

export async function runMetrics(
  options: ConnectOptions & { readonly port?: number; readonly scrapeConfig?: boolean },
): Promise<void> {
  if (options.scrapeConfig) return printScrapeConfig(options);
  const { client, namespace } = connect(options);
  const open = () => openFleet(client, { namespace });
  const source = await open();
  const text = textOf(source);
  for (const gap of source.gaps) warn(gap);
  if (options.port === undefined) process.stdout.write(text);
  else await serve(source, open, options.port);
}
