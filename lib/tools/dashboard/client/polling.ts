import { useRef, useState } from "preact/hooks";
import { pause } from "./api.ts";
import { useWhileVisible } from "./live.ts";

/** An answer that took long is asked for less often. */
const PAUSE_PER_COST = 3;

export interface Polled<T> {
  /** The last answer. It stays through a failure. */
  readonly value?: T | undefined;
  readonly error?: Error;
}

interface Polling<T> {
  ask(signal: AbortSignal, last: T | undefined): Promise<T>;
  /** Undefined ends the polling. */
  pauseMs(last: T | undefined): number | undefined;
  /** While this gives what it gave before the last answer, nothing is asked. */
  version?: unknown;
}

/** Asks one question at a time. Give the component a `key` to start afresh. */
export function usePolling<T>(polling: Polling<T>): Polled<T> {
  const [polled, setPolled] = useState<Polled<T>>({});
  const current = useRef(polling);
  const last = useRef<T | undefined>(undefined);
  current.current = polling;
  useWhileVisible(async (signal) => {
    let answered: unknown;
    while (!signal.aborted) {
      const { ask, pauseMs, version } = current.current;
      const fromMs = performance.now();
      try {
        if (version === undefined || version !== answered) {
          last.current = await ask(signal, last.current);
          answered = version;
          setPolled({ value: last.current });
        }
      } catch (error) {
        if (!signal.aborted && error instanceof Error) setPolled({ value: last.current, error });
      }
      const leastMs = pauseMs(last.current);
      if (leastMs === undefined) return;
      await pause(Math.max(leastMs, PAUSE_PER_COST * (performance.now() - fromMs)));
    }
  }, []);
  return polled;
}
