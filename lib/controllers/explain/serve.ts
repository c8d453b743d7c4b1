import { all } from "../../clients/async.ts";
import { readDurations } from "../../clients/aws/history-durations.ts";
import { historyTable } from "../../clients/aws/history-table.ts";
import { authorise } from "../../clients/lambda/authorise.ts";
import { readDefinitions } from "../../clients/manager/definitions.ts";
import { listUnfinished } from "../../clients/manager/unfinished.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { isIn } from "../../model/workload/phase.ts";
import { Catalog } from "../../scheduling/admission/catalog.ts";
import { explainJob } from "../../scheduling/explain/why.ts";
import { assess } from "../../scheduling/reports/assessment.ts";
import { jobReports } from "../../scheduling/reports/jobs.ts";
import type { ExplainAnswer, ExplainInquiry } from "./protocol.ts";

/** A Lambda function answers with 6 MB at most. The caller has what is stored on the others. */
const MAX_JOBS = 4000;

/** Works out, from the whole manager, what a user who may read one namespace cannot. Of other jobs it gives only names and amounts of quota. */
export async function serveExplanation(access: ManagerAccess, inquiry: ExplainInquiry): Promise<ExplainAnswer> {
  await authorise(access, inquiry);
  const { manager, parameters } = access;
  const [definitions, items] = await all([readDefinitions(access), listUnfinished(manager)]);
  const own = items.filter(({ metadata }) => metadata.namespace === inquiry.namespace);
  const namespaces = own.some((each) => isIn(each, "Pending"))
    ? items.map(({ metadata }) => metadata.namespace ?? "")
    : [];
  const durations = await readDurations(access, historyTable(parameters.historyDays), namespaces).catch(
    () => undefined,
  );
  const [catalog, nowMs] = [new Catalog(definitions, parameters), Date.now()];
  if (!inquiry.question.workload) {
    const jobs = jobReports(own, assess(catalog, items, nowMs, { durations }));
    return { jobs: jobs.sort((a, b) => (a.position ?? 0) - (b.position ?? 0)).slice(0, MAX_JOBS) };
  }
  const workload = own.find(({ metadata }) => metadata.name === inquiry.question.workload);
  return { jobs: [], explanation: workload && explainJob(catalog, items, workload, nowMs, { durations }) };
}
