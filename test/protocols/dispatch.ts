// "Dispatch" in docs/architecture.md, for one Workload and two plain workers. Each read and each write is a step, and
// an invocation may begin again after any of them, as it does when a reply is lost. A copy stands for its pods too.

export const DISPATCH_CLAUSES = [
  "a copy is created held",
  "the claim is written on condition of the version read",
  "a copy is started on condition of its UID",
  "the Workload is read after the copy that is to start",
  "a copy is deleted on condition of its version",
  "the copy is seen absent after the Workload is seen Stopping",
  "quota is released on condition of the version read",
] as const;

const WORKERS = ["one", "two"];
/** These bound the search. */
const MAX_RESERVATIONS = 2;
const MAX_COPIES = 3;
const IDLE = { at: "idle", worker: null, copy: null, workload: null };

/** `dropped` is a clause to do without. With `claimsAtOnce`, the write that reserves also claims a worker. */
export function dispatchModel(invocations: number, dropped?: (typeof DISPATCH_CLAUSES)[number], claimsAtOnce = false) {
  const keeps = (clause: (typeof DISPATCH_CLAUSES)[number]) => clause !== dropped;
  const holdsQuota = ({ phase }) => phase === "Reserved" || phase === "Stopping";
  const change = ({ workload }, fields) => Object.assign(workload, fields, { version: workload.version + 1 });
  const isUnchanged = (state, own) => state.workload.version === own.workload.version;
  const run = (state, copy) => Object.assign(copy, { phase: "Running", isAgain: state.hasFinished });

  /** What `next-step.ts` and `judge` make of a copy and the Workload that was read after it. */
  function decide({ worker, copy, workload }): string {
    const { phase, claim, reservation } = workload;
    const isCurrent = holdsQuota(workload) && copy?.stamp === reservation && (!claim || claim === worker);
    if (copy && !isCurrent) return "delete";
    if (!holdsQuota(workload) || (claim && claim !== worker)) return "idle";
    if (claim && copy?.phase === "Finished") return "finish";
    if (phase === "Stopping" && !claim) return "release";
    if (phase === "Stopping" && copy) return "delete";
    if (phase === "Stopping")
      return keeps("the copy is seen absent after the Workload is seen Stopping") ? "check" : "release";
    if (!copy) return "create";
    return claim ? "start" : "claim";
  }

  /** Each gives the invocation's next step. */
  const requests = {
    "read the Workload"(state, own) {
      own.workload = state.workload;
      return decide(own);
    },
    create(state, own) {
      if (state.copies[own.worker] || state.made === MAX_COPIES) return "idle";
      own.copy = { uid: ++state.made, stamp: own.workload.reservation, phase: "Held", isAgain: false };
      state.copies[own.worker] = keeps("a copy is created held") ? own.copy : run(state, own.copy);
      if (!own.workload.claim) return "claim";
      return keeps("the Workload is read after the copy that is to start") ? "read the Workload" : "start";
    },
    claim(state, own) {
      if (!isUnchanged(state, own) && keeps("the claim is written on condition of the version read")) return "idle";
      change(state, { claim: own.worker });
      return "start";
    },
    start(state, own) {
      const copy = state.copies[own.worker];
      if (copy?.phase === "Held" && (copy.uid === own.copy.uid || !keeps("a copy is started on condition of its UID")))
        run(state, copy);
      return "idle";
    },
    delete(state, own) {
      const copy = state.copies[own.worker];
      const isAsRead = copy?.phase === own.copy.phase || !keeps("a copy is deleted on condition of its version");
      if (copy?.uid === own.copy.uid && isAsRead) state.copies[own.worker] = null;
      return "idle";
    },
    check: (state, own) => (state.copies[own.worker]?.stamp === own.workload.reservation ? "idle" : "release"),
    release(state, own) {
      if (isUnchanged(state, own) || !keeps("quota is released on condition of the version read"))
        change(state, { phase: "Pending", claim: null });
      return "idle";
    },
    finish(state, own) {
      if (isUnchanged(state, own)) change(state, { phase: "Finished" });
      return "idle";
    },
  };

  function* surroundings({ workload: { phase, reservation }, copies }) {
    for (const claim of phase !== "Pending" || reservation === MAX_RESERVATIONS ? [] : claimsAtOnce ? WORKERS : [null])
      yield ["reserve", (state) => change(state, { phase: "Reserved", reservation: reservation + 1, claim })];
    if (phase === "Reserved") yield ["evict", (state) => change(state, { phase: "Stopping" })];
    for (const worker of WORKERS.filter((each) => copies[each]?.phase === "Running"))
      yield [
        "the copy finishes",
        (state) => {
          state.copies[worker].phase = "Finished";
          state.hasFinished = true;
        },
      ];
  }

  return {
    initial: {
      workload: { version: 0, phase: "Pending", reservation: 0, claim: null },
      copies: Object.fromEntries(WORKERS.map((name) => [name, null])),
      made: 0,
      hasFinished: false,
      invocations: Array.from({ length: invocations }, () => IDLE),
    },
    *steps(now) {
      yield* surroundings(now);
      for (const [index, { at }] of now.invocations.entries()) {
        for (const worker of WORKERS)
          yield [
            "read the copy",
            (state) =>
              (state.invocations[index] = { ...IDLE, at: "read the Workload", worker, copy: state.copies[worker] }),
          ];
        if (at !== "idle")
          yield [
            at,
            (state) => {
              const own = state.invocations[index];
              own.at = requests[at](state, own);
              if (own.at === "idle") state.invocations[index] = IDLE;
            },
          ];
      }
    },
    violation({ workload, copies }) {
      const running = WORKERS.filter((worker) => copies[worker]?.phase === "Running");
      if (running.length > 1) return "One copy runs";
      if (running.some((worker) => copies[worker].isAgain)) return "Work that finished never runs again";
      return running.length && !holdsQuota(workload) ? "Quota is held until the pods are gone" : undefined;
    },
  };
}
