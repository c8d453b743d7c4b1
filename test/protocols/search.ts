/** A step's name, and what it does to a copy of the state. */
export type Step<State> = readonly [name: string, change: (state: State) => void];

export interface Model<State> {
  readonly initial: State;
  steps(state: State): Iterable<Step<State>>;
  /** The name of an invariant that the state breaks. */
  violation(state: State): string | undefined;
}

/** Invocations are alike, so their order does not count. */
function keyOf({ invocations, ...rest }: { invocations: object[] }): string {
  const sorted = invocations.map((each) => JSON.stringify(each)).sort();
  return `{"invocations":[${sorted}],${JSON.stringify(rest).slice(1)}`;
}

/**
 * Visits every state that can be reached, nearest first, and stops at the first that breaks an invariant. Any step may
 * come next, so an invocation may freeze for any time, or for ever.
 */
export function search<State extends { invocations: object[] }>({ initial, steps, violation }: Model<State>) {
  const cameFrom = new Map<string, [string, string] | undefined>([[keyOf(initial), undefined]]);
  const stepNames = new Set<string>();
  for (const key of cameFrom.keys()) {
    const state: State = JSON.parse(key);
    const broken = violation(state);
    if (broken) {
      const trace = [];
      for (let link = cameFrom.get(key); link; link = cameFrom.get(link[0])) trace.unshift(link[1]);
      return { broken, trace, states: cameFrom.size, stepNames };
    }
    for (const [name, change] of steps(state)) {
      const next: State = JSON.parse(key);
      change(next);
      const nextKey = keyOf(next);
      stepNames.add(name);
      if (!cameFrom.has(nextKey)) cameFrom.set(nextKey, [key, name]);
    }
  }
  return { broken: undefined, trace: [], states: cameFrom.size, stepNames };
}
