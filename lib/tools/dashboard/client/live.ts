import { useEffect, useState } from "preact/hooks";
import type { JobReport } from "../../insight/report.ts";
import type { Overview, Trouble } from "../protocol.ts";
import { pause, RequestError, updates } from "./api.ts";

const RECONNECT_MS = 1500;

export interface Fleet extends Overview {
  readonly jobs: readonly JobReport[];
}

/** The server's troubles, and the page's own with the server. */
export interface Outage {
  readonly kind: Trouble["kind"] | "disconnected" | "locked";
  readonly message?: string;
}

export interface Live {
  readonly context?: string;
  /** The last one received. It stays through an outage. */
  readonly fleet?: Fleet;
  readonly outage?: Outage | undefined;
}

async function follow(signal: AbortSignal, change: (part: Live) => void): Promise<void> {
  while (!signal.aborted) {
    const jobs = new Map<string, JobReport>();
    let kind: Outage["kind"] = "disconnected";
    try {
      for await (const update of updates(signal)) {
        if (update.kind === "hello") change({ context: update.context });
        else if (update.kind === "trouble") change({ outage: update.trouble });
        else {
          for (const uid of update.removed) jobs.delete(uid);
          for (const job of update.changed) jobs.set(job.uid, job);
          change({ fleet: { ...update.overview, jobs: [...jobs.values()] }, outage: undefined });
        }
      }
    } catch (error) {
      if (error instanceof RequestError && error.status === 401) kind = "locked";
    }
    if (!signal.aborted) change({ outage: { kind } });
    await pause(RECONNECT_MS);
  }
}

/** Runs `work` while the tab is in sight. A browser opens only six connections to one server, for all its tabs. */
export function useWhileVisible(work: (signal: AbortSignal) => Promise<void>, inputs: readonly unknown[]): void {
  const [hidden, setHidden] = useState(document.hidden);
  useEffect(() => {
    const onChange = () => setHidden(document.hidden);
    document.addEventListener("visibilitychange", onChange);
    return () => document.removeEventListener("visibilitychange", onChange);
  }, []);
  useEffect(() => {
    const stop = new AbortController();
    if (!hidden) void work(stop.signal);
    return () => stop.abort();
  }, [hidden, ...inputs]);
}

export function useLive(): Live {
  const [live, setLive] = useState<Live>({});
  useWhileVisible((signal) => follow(signal, (part) => setLive((before) => ({ ...before, ...part }))), []);
  return live;
}
