import { createServer } from "node:http";
import { HistoryTable } from "../../lib/clients/aws/history-table.ts";
import { toTimestamp } from "../../lib/model/api/meta.ts";
import { startTable, tableClientOptions } from "../../lib/tools/sandbox/host/table.ts";
import { TABLE } from "../../lib/tools/sandbox/host/variables.ts";
import { LOOPBACK, serve } from "../../lib/tools/sandbox/loopback.ts";

export const HOUR_MS = 3_600_000;

/** A run of `gpus` that ends at `endMs`, after it has waited a minute. */
export function aRun(id, endMs, { hours = 1, gpus = 1, price = 2, ...rest } = {}) {
  const startMs = endMs - hours * HOUR_MS;
  const [queuedAt, startedAt, endedAt] = [startMs - 60_000, startMs, endMs].map(toTimestamp);
  return {
    ...{ format: 1, id, namespace: "lab", job: `job-${id}`, kind: "Job", workload: `job-${id}`, workloadUid: id },
    ...{ user: "researcher", queue: "main", clusterQueue: "lab", cluster: "east", priority: 0, outcome: "Succeeded" },
    ...{ submittedAt: queuedAt, queuedAt, reservedAt: startedAt, startedAt, endedAt },
    resources: { "nvidia.com/gpu": String(gpus) },
    usage: [{ flavor: "h100", resource: "nvidia.com/gpu", seconds: gpus * hours * 3600, cost: gpus * hours * price }],
    ...rest,
  };
}

/** Gives a function that makes a client of one table in dynalite. */
export async function openTable(cleanup, path) {
  const port = await serve(cleanup, createServer(await startTable(cleanup, path)));
  return (keepDays = 400) => new HistoryTable(TABLE, keepDays, tableClientOptions(`http://${LOOPBACK}:${port}`));
}
