import { readControl } from "../../../clients/manager/control.ts";
import { holdsBrake } from "../../../model/api/configuration.ts";
import { configMaps } from "../../../model/api/core.ts";
import type { ChangeOptions } from "../options.ts";
import { print } from "../output/format.ts";
import { openDeployment } from "./access.ts";
import { outcome } from "./changes.ts";

export async function setPaused(paused: boolean, options: ChangeOptions): Promise<void> {
  const access = await openDeployment(options);
  const control = await readControl(access);
  if (!control) throw new Error("Berth is not deployed on this cluster. Pass the manager's --context.");
  const key = { ...control.metadata, resourceVersion: "" };
  const isChange = holdsBrake(control) !== paused;
  if (isChange) await access.manager.patch(configMaps, key, { data: { paused: paused ? "true" : null } });
  const result = isChange ? (paused ? "paused" : "unpaused") : "unchanged";
  const state = paused ? "is paused: running jobs go on, and none is admitted or evicted" : "is at work";
  const text = `Berth ${state}${isChange ? "" : " (unchanged)"}${options.dryRun ? " (dry run)" : ""}`;
  await print(options, [outcome(configMaps, key, result)], () => text);
}
