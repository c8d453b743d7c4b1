// "Admission: one writer, fenced without clocks" in docs/architecture.md, for two Workloads and quota for one.
// The Lease may be taken over at any moment, a write may land at any time after it was sent, and a fence may be refused.

export const ADMISSION_CLAUSES = [
  "the Lease is written on condition of its version",
  "an intent is stored before its write",
  "inherited intents are fenced",
  "an intent that cannot be fenced counts as usage",
  "the view is made current after the fences",
  "a reservation is written on condition of its version",
  "nothing is decided until the view shows the last write",
] as const;

const QUOTA = 1;
const WORKLOADS = ["a", "b"];
/** Bounds the search. */
const MAX_RESERVATIONS = 2;
const DONE = { at: "done", lease: 0, inherited: [], unfenced: [], view: null, sent: null };

/** `dropped` is a clause to do without. */
export function admissionModel(invocations: number, dropped?: (typeof ADMISSION_CLAUSES)[number]) {
  const keeps = (clause: (typeof ADMISSION_CLAUSES)[number]) => clause !== dropped;
  const workloads = Object.fromEntries(WORKLOADS.map((name) => [name, { version: 0, phase: "Pending" }]));
  const stands = (objects, { name, version }) => objects[name].version === version;
  const fence = (state, intent) => stands(state.workloads, intent) && state.workloads[intent.name].version++;

  /** Leaves the holder `done` if it has been taken over. */
  function writeLease(state, own, intents): boolean {
    if (own.lease !== state.lease.version && keeps("the Lease is written on condition of its version")) {
      Object.assign(own, DONE);
      return false;
    }
    own.lease = ++state.lease.version;
    state.lease.intents = intents;
    return true;
  }

  function* stepsOf({ at, inherited, unfenced, view, sent }, now) {
    if (at === "new")
      yield [
        "take the Lease",
        (state, own) => {
          const intents = keeps("inherited intents are fenced") ? state.lease.intents : [];
          // A view that an earlier invocation has kept.
          const view = keeps("the view is made current after the fences") ? null : state.workloads;
          Object.assign(own, { at: "fencing", lease: ++state.lease.version, inherited: [...intents], view });
        },
      ];
    if (at === "fencing" && inherited.length) {
      yield ["fence", (state, own) => fence(state, own.inherited.shift())];
      yield ["fail to fence", (_, own) => own.unfenced.push(own.inherited.shift())];
    }
    if (at === "fencing" && !inherited.length)
      yield [
        "list, or resume a watch",
        (state, own) => Object.assign(own, { at: "deciding", view: own.view ?? state.workloads }),
      ];
    if (at === "deciding" || at === "waiting")
      yield ["the watch catches up", (state, own) => (own.view = state.workloads)];
    if (at === "deciding") {
      const inDoubt = unfenced.filter((intent) => stands(view, intent));
      const counts = (name) =>
        inDoubt.some((each) => each.name === name) && keeps("an intent that cannot be fenced counts as usage");
      const used = WORKLOADS.filter((name) => view[name].phase === "Reserved" || counts(name)).length;
      for (const name of used < QUOTA && now.reservations < MAX_RESERVATIONS
        ? WORKLOADS.filter((each) => view[each].phase === "Pending")
        : [])
        yield [
          "store an intent and send its write",
          (state, own) => {
            const intent = { name, version: view[name].version };
            if (!writeLease(state, own, keeps("an intent is stored before its write") ? [...inDoubt, intent] : inDoubt))
              return;
            state.sent.push(intent);
            state.reservations++;
            Object.assign(own, { at: "waiting", sent: intent, unfenced: inDoubt });
          },
        ];
      yield ["release the Lease", (state, own) => writeLease(state, own, inDoubt) && Object.assign(own, DONE)];
    }
    if (at === "waiting") {
      const goOn = { at: "deciding", sent: null };
      if (!stands(view, sent) || !keeps("nothing is decided until the view shows the last write"))
        yield ["see the write", (_, own) => Object.assign(own, goOn)];
      if (stands(now.workloads, sent)) yield ["lose the reply, and fence", (state) => fence(state, sent)];
      yield [
        "lose the reply, and fail to fence",
        (_, own) => Object.assign(own, goOn, { unfenced: [...unfenced, sent] }),
      ];
    }
  }

  return {
    initial: {
      lease: { version: 0, intents: [] },
      workloads,
      /** Reservations on their way to the API server. */
      sent: [],
      reservations: 0,
      invocations: Array.from({ length: invocations }, () => ({ ...DONE, at: "new" })),
    },
    *steps(now) {
      for (const [at, own] of now.invocations.entries())
        for (const [name, change] of stepsOf(own, now)) yield [name, (state) => change(state, state.invocations[at])];
      for (const [at, write] of now.sent.entries())
        yield [
          "a write arrives",
          (state) => {
            state.sent.splice(at, 1);
            if (stands(state.workloads, write) || !keeps("a reservation is written on condition of its version"))
              state.workloads[write.name] = { version: state.workloads[write.name].version + 1, phase: "Reserved" };
          },
        ];
      for (const name of WORKLOADS.filter((each) => now.workloads[each].phase === "Reserved"))
        yield [
          "a job is evicted",
          (state) => (state.workloads[name] = { version: state.workloads[name].version + 1, phase: "Pending" }),
        ];
    },
    violation: ({ workloads }) =>
      WORKLOADS.filter((name) => workloads[name].phase === "Reserved").length > QUOTA
        ? "Quota is never exceeded"
        : undefined,
  };
}
