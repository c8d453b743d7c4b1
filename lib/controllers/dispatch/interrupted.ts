import type { JobOnWorker } from "../../clients/worker/copies.ts";
import { findInterruption } from "../../clients/worker/interruptions.ts";
import type { Workload } from "../../model/api/workload.ts";
import { INTERRUPTED } from "../../model/workload/exclusions.ts";
import { phaseOf } from "../../model/workload/phase.ts";
import type { Observed } from "./executor.ts";

/** A failure that an interruption caused is no result of the job's. A success always is. */
export async function withInterruption(at: JobOnWorker, workload: Workload, observed: Observed): Promise<Observed> {
  const { execution } = observed;
  if (!execution || execution.result?.succeeded) return observed;
  const phase = phaseOf(workload);
  const cause = phase.name === "Stopping" ? phase.cause : undefined;
  const withoutResult = { ...observed, execution: { ...execution, result: undefined } };
  if (cause?.code === "Evicted" && cause.reason === INTERRUPTED) return withoutResult;
  const isOpen = execution.result ? cause?.code !== "Ended" : !cause && execution.state === "Started";
  const eviction = isOpen && (await findInterruption(at.worker, execution.running, at.services.now()));
  return eviction ? { ...withoutResult, eviction } : observed;
}
