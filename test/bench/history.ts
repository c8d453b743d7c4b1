import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readTotals } from "../../lib/controllers/history/serve.ts";
import { DAY_MS, dayOf } from "../../lib/model/history/totals.ts";
import { usageRows } from "../../lib/model/history/usage.ts";
import { aRun, openTable } from "../history/builders.ts";
import { type Figure, figure, median } from "./figures.ts";

const DAYS = 30;
const [NAMESPACES, USERS_IN_EACH, CLUSTERS] = [20, 10, 3];
const OUTCOMES = ["Succeeded", "Succeeded", "Succeeded", "Succeeded", "Succeeded", "Failed", "Preempted"];
const REPORTS = 5;

/** Stores a month of runs in dynalite, a day at a time with the code of `record-runs`, and times the report over all of them. */
export async function history(cleanup, { runs: count }): Promise<Figure[]> {
  const folder = cleanup.adopt(mkdtempSync(join(tmpdir(), "berth-bench-")), (path) =>
    rmSync(path, { recursive: true }),
  );
  const open = await openTable(cleanup, folder);
  const firstMs = Date.now() - (Date.now() % DAY_MS) - DAYS * DAY_MS;
  const writer = open();
  for (let day = 0; day < DAYS; day++) {
    const [from, to] = [day, day + 1].map((each) => Math.round((count * each) / DAYS));
    const runs = Array.from({ length: to - from }, (_, offset) => {
      const at = from + offset;
      const namespace = `team-${at % NAMESPACES}`;
      return aRun(`run-${at}`, firstMs + (at / count) * DAYS * DAY_MS, {
        ...{ namespace, clusterQueue: namespace, user: `user-${Math.floor(at / NAMESPACES) % USERS_IN_EACH}` },
        ...{ cluster: `worker-${at % CLUSTERS}`, outcome: OUTCOMES[at % OUTCOMES.length], hours: 1 + (at % 11) / 4 },
      });
    });
    await writer.store(runs);
    console.error(`Stored day ${day + 1} of ${DAYS}`);
  }
  const question = { firstDay: dayOf(firstMs), lastDay: dayOf(Date.now()), by: ["queue", "user"] };
  const reports = [];
  for (let round = 0; round < REPORTS; round++) {
    const [table, fromMs] = [open(), performance.now()];
    const rows = usageRows(await readTotals(table, undefined, question.firstDay), question, [], Date.now());
    reports.push({
      ms: performance.now() - fromMs,
      read: table.itemsRead,
      runs: rows.reduce((sum, row) => sum + row.runs, 0),
    });
  }
  return [
    figure("runs in the report", reports[0].runs),
    figure("items read", reports[0].read),
    figure("median report", median(reports.map(({ ms }) => ms)), "ms"),
  ];
}
