import { all } from "../../clients/async.ts";
import { historyTable } from "../../clients/aws/history-table.ts";
import { HttpError } from "../../clients/lambda/on-request.ts";
import { readDefinitions } from "../../clients/manager/definitions.ts";
import { isValidKey } from "../../clients/manager/path-keys.ts";
import { listUnfinished } from "../../clients/manager/unfinished.ts";
import { log, type ManagerAccess } from "../../clients/services.ts";
import { MANAGER } from "../../model/api/names.ts";
import { messageOf } from "../../model/api/problems.ts";
import { dayOf } from "../../model/history/totals.ts";
import { Catalog } from "../../scheduling/admission/catalog.ts";
import { countersOf } from "../../scheduling/reports/counters.ts";
import { berth, exposition, gaugesOf } from "../../scheduling/reports/metrics.ts";

async function readGauges(access: ManagerAccess) {
  const [unfinished, definitions] = await all([listUnfinished(access.manager), readDefinitions(access)]);
  return gaugesOf(new Catalog(definitions, access.parameters), unfinished, Date.now());
}

/** Those of the runs that have ended this month. A counter may start again from zero, but must never just fall. */
async function readCounters({ parameters }: ManagerAccess) {
  const from = dayOf(Date.now()).replace(/\d\d$/, "01");
  try {
    const days = await Array.fromAsync(historyTable(parameters.historyDays).days(undefined, { from }));
    return countersOf(days.flatMap(({ totals }) => totals));
  } catch (error) {
    log.warn("The counters are left out", { reason: messageOf(error) });
    return undefined;
  }
}

/** Answers Prometheus. */
export async function scrape(access: ManagerAccess, authorization = ""): Promise<string> {
  if (!(await isValidKey(access, "metrics", MANAGER, authorization.replace(/^Bearer /i, ""))))
    throw new HttpError(403, "Send the token that `berth metrics --scrape-config` prints.");
  const [gauges, counters] = await all([readGauges(access), readCounters(access)]);
  const isUp = berth("history_reachable", "1 if the history table answers.", [[{}, Number(counters !== undefined)]]);
  return exposition([...gauges, ...(counters ?? []), isUp]);
}
