import { holds } from "../../model/api/conditions.ts";
import { displayName } from "../../model/api/meta.ts";
import { isAdmitted } from "../../model/workload/phase.ts";
import { decide } from "../engine/decide.ts";
import type { Catalog } from "./catalog.ts";
import type { Candidate, Decision } from "./model.ts";
import type { AdmissionState } from "./state.ts";

const hold = (candidate: Candidate, message: string): Decision => ({
  kind: "wait",
  candidate,
  cause: message,
  message,
  keepsHead: candidate.preempting,
});

function whyHalted({ paused, read }: Catalog): string | undefined {
  if (paused) return "Admission is paused. Run `berth unpause` to go on.";
  // The defaults might charge less than the broken configuration was meant to.
  return read.problem && `Admission waits for the Configuration to be mended: ${read.problem}`;
}

/** With `blockAdmission`, Workloads start one at a time, each once the pods of all before it are ready. */
function oneAtATime({ snapshot }: AdmissionState, decisions: readonly Decision[]): Decision[] {
  const starting = snapshot.holders.find(
    ({ workload, evicted }) => !evicted && (!isAdmitted(workload) || !holds(workload, "PodsReady")),
  );
  const first = starting ? undefined : decisions.find(({ kind }) => kind === "reserve");
  const ahead = (starting ?? first?.candidate)?.workload.metadata;
  const message = `With blockAdmission, it waits until the pods of ${ahead && displayName(ahead)} are ready.`;
  return decisions.map((each) => (each.kind === "reserve" && each !== first ? hold(each.candidate, message) : each));
}

/** The engine's decisions, under the brakes that apply to the whole manager. */
export function decisionsFor(catalog: Catalog, state: AdmissionState): readonly Decision[] {
  const halted = whyHalted(catalog);
  if (halted) return state.snapshot.candidates.map((candidate) => hold(candidate, halted));
  const decisions = decide(state.snapshot, state.placer);
  const { enable, blockAdmission } = catalog.read.configuration.waitForPodsReady;
  return enable && blockAdmission ? oneAtATime(state, decisions) : decisions;
}
