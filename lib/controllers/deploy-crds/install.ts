import { all, inParallel } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { retrying } from "../../clients/kube/retry.ts";
import { crdsOf } from "./bundles.ts";
import { type CrdFacts, crdManifest, crdName, crds, type LiveCrd } from "./crd.ts";
import { waitUntilClear } from "./manifest.ts";
import { type CrdPlan, planCrd } from "./preflight.ts";

export interface CrdOutcome {
  readonly name: string;
  readonly outcome: "created" | "updated" | "adopted" | "unchanged" | "deleted" | "absent" | "foreign" | "newer";
  /** Why it was left alone. */
  readonly why?: string;
}

export interface InstallOptions {
  /** Overwrite CRDs of another installer or of a newer Berth. */
  readonly adopt?: boolean | undefined;
}

export interface CrdStep {
  readonly name: string;
  readonly facts: CrdFacts;
  readonly live: LiveCrd | undefined;
  readonly plan: CrdPlan;
}

const WRITES_AT_ONCE = 4;
const WRITE_DEADLINE_MS = 60_000;
const DONE = { create: "created", update: "updated", adopt: "adopted", unchanged: "unchanged" } as const;

export const readCrds = (client: KubeClient, bundles: readonly string[]) =>
  all(
    crdsOf(bundles).map(async (facts) => {
      const name = crdName(facts.resource);
      return { name, facts, live: await client.get(crds, { name }) };
    }),
  );

/** Reads every CRD and writes none. Throws, naming each obstacle, if any cannot be installed. */
export async function planInstall(client: KubeClient, bundles: readonly string[], { adopt }: InstallOptions = {}) {
  const found = await readCrds(client, bundles);
  const steps = found.map((each): CrdStep => ({ ...each, plan: planCrd(each.facts, each.live, adopt ?? false) }));
  const obstacles = steps.flatMap(({ name, plan }) => (plan.kind === "blocked" ? [`CRD ${name} ${plan.why}.`] : []));
  if (obstacles.length) throw new Error(`Nothing was changed. ${obstacles.join(" ")}`);
  return steps;
}

async function write(client: KubeClient, { facts, live, plan }: CrdStep): Promise<void> {
  if (plan.kind !== "create" && plan.kind !== "update" && plan.kind !== "adopt") return;
  const manifest = crdManifest(facts);
  let resourceVersion = live?.metadata.resourceVersion;
  if (live?.spec.conversion?.strategy === "Webhook") {
    // An apply cannot take out a field that another manager set.
    const spec = { ...(manifest.spec as object), conversion: { strategy: "None", webhook: null } };
    await client.patch(crds, live.metadata, { spec });
    resourceVersion = undefined;
  }
  // The version makes the write conditional on what the preflight saw.
  await client.apply(crds, { ...manifest, metadata: { ...manifest.metadata, resourceVersion } });
}

/** The API server's controllers write a CRD's status, so a conflict need not mean that the plan has changed. */
function writeAsPlanned(client: KubeClient, step: CrdStep): Promise<void> {
  return retrying(
    () => Number.POSITIVE_INFINITY,
    async (attempt) => {
      if (attempt === 1) return write(client, step);
      const live = await client.get(crds, { name: step.name });
      const plan = planCrd(step.facts, live, step.plan.kind === "adopt");
      if ("why" in plan) throw new Error(`CRD ${step.name} changed during the deploy, and now ${plan.why}.`);
      return write(client, { ...step, live, plan });
    },
  );
}

export async function awaitEstablished(client: KubeClient, name: string): Promise<void> {
  await waitUntilClear(async () => {
    const live = await client.get(crds, { name });
    if (!live) return `CRD ${name} does not exist`;
    const condition = (type: string) => live.status?.conditions?.find((each) => each.type === type);
    const names = condition("NamesAccepted");
    if (names?.status === "False") throw new Error(`CRD ${name} clashes with another: ${names.message}.`);
    return condition("Established")?.status === "True" ? undefined : `CRD ${name} is not Established`;
  });
}

export function outcomeOf({ name, plan }: CrdStep): CrdOutcome {
  if (!("why" in plan)) return { name, outcome: DONE[plan.kind] };
  return { name, outcome: plan.kind === "newer" ? "newer" : "foreign", why: plan.why };
}

export async function carryOutInstall(client: KubeClient, steps: readonly CrdStep[]): Promise<CrdOutcome[]> {
  const patient = client.with({ deadlineMs: WRITE_DEADLINE_MS });
  await inParallel(steps, WRITES_AT_ONCE, (step) => writeAsPlanned(patient, step));
  await inParallel(steps, WRITES_AT_ONCE, ({ name }) => awaitEstablished(patient, name));
  return steps.map(outcomeOf);
}

/** Applier mode: checks every CRD, writes those that differ, and returns once all are Established. */
export async function installCrds(client: KubeClient, bundles: readonly string[], options: InstallOptions = {}) {
  return carryOutInstall(client, await planInstall(client, bundles, options));
}
