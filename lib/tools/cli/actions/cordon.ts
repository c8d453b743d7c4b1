import type { Command } from "commander";
import { pollUntil } from "../../../clients/async.ts";
import { isPaused } from "../../../clients/manager/control.ts";
import type { ManagerAccess } from "../../../clients/services.ts";
import { readWorkerObjects } from "../../../clients/worker/connect.ts";
import { type WorkerCluster, workerClusters } from "../../../model/api/berth.ts";
import { toMilliseconds } from "../../../model/api/duration.ts";
import { displayName } from "../../../model/api/meta.ts";
import { type Workload, workloads } from "../../../model/api/workload.ts";
import { holdsQuota, targetCluster, UNFINISHED } from "../../../model/workload/phase.ts";
import { openDeployment } from "../connect.ts";
import type { ChangeOptions } from "../options.ts";
import { counted, warn } from "../output/text.ts";
import { changeEach, outcome } from "./changes.ts";

const MAX_NAMED = 5;

type Switches = Pick<WorkerCluster["spec"], "cordoned" | "drain">;

/** The Workloads that run on these workers, or are about to. */
export async function workloadsOn({ manager }: ManagerAccess, names: readonly string[]): Promise<Workload[]> {
  const { items } = await manager.list(workloads, { labelSelector: UNFINISHED });
  return items.filter((each) => holdsQuota(each) && names.includes(targetCluster(each) ?? ""));
}

export function someOf(found: readonly Workload[]): string {
  const names = found.slice(0, MAX_NAMED).map(({ metadata }) => displayName(metadata));
  return `${counted(found.length, "job")} (${names.join(", ")}${found.length > MAX_NAMED ? ", ..." : ""})`;
}

export async function requireWorker(access: ManagerAccess, name: string) {
  const [cluster, record] = await readWorkerObjects(access, name);
  if (!cluster && !record) throw new Error(`There is no worker ${name}. \`berth get clusters\` lists them.`);
  return { cluster, record };
}

/** Says whether anything changed. */
export async function setSwitches(access: ManagerAccess, name: string, spec: Switches): Promise<boolean> {
  const { record } = await requireWorker(access, name);
  const current: Record<string, unknown> = { cordoned: false, drain: false, ...record?.spec };
  if (Object.entries(spec).every(([field, value]) => current[field] === value)) return false;
  if (record) await access.manager.patch(workerClusters, { name }, { spec });
  else await access.manager.create(workerClusters, { metadata: { name }, spec });
  return true;
}

async function change(names: readonly string[], options: ChangeOptions, spec: Switches, result: string) {
  const access = await openDeployment(options);
  const outcomes = await changeEach(options, names, async (name) =>
    outcome(workerClusters, { name }, (await setSwitches(access, name, spec)) ? result : "unchanged"),
  );
  return { access, changed: outcomes.map(({ name }) => name) };
}

export async function cordon(names: readonly string[], options: ChangeOptions): Promise<void> {
  await change(names, options, { cordoned: true }, "cordoned");
}

export async function uncordon(names: readonly string[], options: ChangeOptions): Promise<void> {
  await change(names, options, { cordoned: false, drain: false }, "uncordoned");
}

export async function drain(names: readonly string[], options: ChangeOptions & { timeout: string }, command: Command) {
  const waitMs = toMilliseconds(options.timeout) ?? command.error("--timeout takes a duration such as 90s or 10m.");
  const { access, changed } = await change(names, options, { cordoned: true, drain: true }, "is being drained");
  let left = await workloadsOn(access, changed);
  if (!left.length) return;
  warn(`${someOf(left)} ${options.dryRun ? "would" : "will"} be queued again.`);
  if (options.dryRun || !waitMs) return;
  if (await isPaused(access)) throw new Error("Berth is paused, so no job leaves before `berth unpause`.");
  const isEmpty = async () => {
    left = await workloadsOn(access, changed);
    return !left.length;
  };
  if (!(await pollUntil(waitMs, isEmpty)))
    throw new Error(
      `After ${options.timeout}, ${someOf(left)} had not left. The drain goes on; \`berth why\` tells more.`,
    );
  warn(`No job is left on ${changed.join(", ")}.`);
}
