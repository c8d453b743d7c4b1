import { holds } from "../../model/api/conditions.ts";
import { displayName } from "../../model/api/meta.ts";
import type { WaitReason } from "../../model/workload/wait-reason.ts";
import { decide } from "../engine/decide.ts";
import { wait } from "../engine/line.ts";
import type { Catalog } from "./catalog.ts";
import type { Decision } from "./model.ts";
import type { AdmissionState } from "./state.ts";

export function whyHalted({ paused, read: { problem } }: Catalog): WaitReason | undefined {
  if (paused) return { code: "Paused" };
  // The defaults might charge less than the broken configuration was meant to.
  return problem ? { code: "InvalidConfiguration", problem } : undefined;
}

/** With `blockAdmission`, Workloads start one at a time, each once the pods of all before it are ready. */
function oneAtATime({ snapshot }: AdmissionState, decisions: readonly Decision[]): Decision[] {
  const starting = snapshot.holders.find(
    ({ workload, evicted }) => !evicted && (!holds(workload, "Admitted") || !holds(workload, "PodsReady")),
  );
  const first = starting ? undefined : decisions.find(({ kind }) => kind === "reserve");
  const ahead = (starting ?? first?.candidate)?.workload.metadata;
  const reason: WaitReason = { code: "BlockAdmission", workload: ahead ? displayName(ahead) : "" };
  return decisions.map((each) => (each.kind === "reserve" && each !== first ? wait(each.candidate, reason) : each));
}

/** The engine's decisions, under the brakes that apply to the whole manager. */
export function decisionsFor(catalog: Catalog, state: AdmissionState): readonly Decision[] {
  const halted = whyHalted(catalog);
  if (halted) return state.snapshot.candidates.map((candidate) => wait(candidate, halted));
  const decisions = decide(state.snapshot, state.placer);
  const { enable, blockAdmission } = catalog.read.configuration.waitForPodsReady;
  return enable && blockAdmission ? oneAtATime(state, decisions) : decisions;
}
