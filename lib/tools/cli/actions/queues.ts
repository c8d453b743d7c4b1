import * as z from "zod";
import { all } from "../../../clients/async.ts";
import type { KubeClient } from "../../../clients/kube/client.ts";
import { ignoring } from "../../../clients/kube/errors.ts";
import { readControl } from "../../../clients/manager/control.ts";
import { holdsBrake } from "../../../model/api/configuration.ts";
import { configMaps } from "../../../model/api/core.ts";
import { clusterQueues, localQueues } from "../../../model/api/kueue.ts";
import { objectMeta, type ResourceType } from "../../../model/api/meta.ts";
import { volcanoQueues } from "../../../model/api/volcano.ts";
import { sourceOf } from "../../../scheduling/volcano/projected.ts";
import { openDeployment, openManager } from "../connect.ts";
import type { ChangeOptions } from "../options.ts";
import { print } from "../output/format.ts";
import { changeEach, type Outcome, outcome } from "./changes.ts";
import { splitName } from "./find-jobs.ts";

const KINDS: readonly { readonly type: ResourceType; readonly short: string }[] = [
  { type: clusterQueues, short: "cq" },
  { type: localQueues, short: "lq" },
  { type: volcanoQueues, short: "q" },
];

const STOP_POLICY = { stopped: "HoldAndDrain", closed: "Hold", resumed: "None", opened: "None" } as const;
type Result = keyof typeof STOP_POLICY;

const schema = z.object({
  metadata: objectMeta,
  spec: z.object({ stopPolicy: z.string().default("None"), state: z.string().default("Open") }).prefault({}),
});

const typesSpelt = (spelt: string | undefined) =>
  KINDS.filter(({ type, short }) => !spelt || [type.kind.toLowerCase(), type.plural, short].includes(spelt)).map(
    ({ type }) => ({ ...type, schema }),
  );

export const namesQueue = (kind: string): boolean => kind !== "" && typesSpelt(kind).length > 0;

async function findQueue(manager: KubeClient, namespace: string, written: string) {
  const { kind, name } = splitName(written);
  const types = typesSpelt(kind);
  if (!types.length) throw new Error(`${kind} is no kind of queue. Write clusterqueue, localqueue or queue.`);
  const found = await all(
    types.map(async (type) => {
      const key = { namespace: type.namespaced ? namespace : undefined, name };
      const queue = await ignoring(kind ? [] : [403], manager.get(type, key));
      return queue ? [{ type, queue }] : [];
    }),
  );
  const [first, ...others] = found.flat();
  if (!first) throw new Error(`There is no queue ${written} that you may read, here or in the namespace ${namespace}.`);
  if (!others.length) return first;
  const choices = [first, ...others].map(({ type }) => `${type.kind.toLowerCase()}/${name}`).join(" or ");
  throw new Error(`Several queues have the name ${name}. Write ${choices}.`);
}

export async function setStopPolicy(
  manager: KubeClient,
  namespace: string,
  written: string,
  result: Result,
): Promise<Outcome> {
  const { type, queue } = await findQueue(manager, namespace, written);
  const source = sourceOf(queue);
  if (source) throw new Error(`${written} is kept in step with a Volcano Queue. Open or close queue/${source}.`);
  const isVolcanos = type.group === volcanoQueues.group;
  if (isVolcanos && result === "stopped") throw new Error(`A Volcano Queue cannot be stopped. Close ${written}.`);
  const field = isVolcanos ? "state" : "stopPolicy";
  const state = result === "closed" ? "Closed" : "Open";
  const wanted = isVolcanos ? state : STOP_POLICY[result];
  if (queue.spec[field] === wanted) return outcome(type, queue.metadata, "unchanged");
  await manager.patch(type, { ...queue.metadata, resourceVersion: "" }, { spec: { [field]: wanted } });
  return outcome(type, queue.metadata, result);
}

export async function setOpen(open: boolean, names: readonly string[], options: ChangeOptions): Promise<void> {
  const { manager, namespace } = openManager(options);
  await changeEach(options, names, (name) => setStopPolicy(manager, namespace, name, open ? "opened" : "closed"));
}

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
