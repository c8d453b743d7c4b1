// What the preload in an environment and the tap in the host say to each other, one JSON value a line.

/** Lies beside the preload's bundle. */
export const TAP_SOCKET = "tap.sock";

export interface Hello {
  readonly functionName: string;
  readonly pid: number;
}

export interface Welcome {
  /** Added to the environment's wall clock. */
  readonly skewMs: number;
  /** A bundle to load in place of the function's own. */
  readonly entry?: string | undefined;
}

/** A request to an API server that is about to be sent. */
export interface Question {
  readonly id: number;
  readonly method: string;
  readonly url: string;
  readonly body: string;
}

export type Fate =
  | { readonly kind: "pass" }
  /** It is answered with this status, and never reaches the server. */
  | { readonly kind: "refuse"; readonly status: number; readonly retryAfterSeconds?: number }
  /** The server gets it later, unless the caller has given up by then. */
  | { readonly kind: "slow"; readonly afterMs: number }
  /** The server carries it out, and the caller sees the connection reset. */
  | { readonly kind: "loseReply" }
  /** The caller sees the connection reset at once, and the server gets the request later. */
  | { readonly kind: "landLate"; readonly afterMs: number }
  | { readonly kind: "killBefore" | "killAfter" };

export interface Ruling {
  readonly id: number;
  readonly fate: Fate;
}
