/** From the host to an environment. */
export interface Invocation {
  readonly requestId: string;
  readonly deadlineMs: number;
  readonly payload: unknown;
}

export type Outcome =
  | { readonly kind: "returned"; readonly value: unknown }
  | { readonly kind: "failed" | "timedOut"; readonly message: string };

/** From an environment: once when its bundle has loaded, then once for each invocation. */
export interface Report {
  readonly outcome: Outcome;
  /** Spent since the last report. */
  readonly cpuMs: number;
}
