/** A request that did not succeed. */
export class RequestFailed extends Error {
  /** The name of the client that sent it. */
  readonly cluster: string;

  constructor(cluster: string, message: string, options?: ErrorOptions) {
    super(`${cluster}: ${message}`, options);
    this.cluster = cluster;
  }
}

/** The API server answered, and said no. */
export class Refused extends RequestFailed {
  override readonly name = "Refused";
  /** Its method and path. */
  readonly request: string;
  readonly status: number;
  /** The server's own explanation. */
  readonly explanation: string;
  /** Its `Retry-After`, or zero. */
  readonly retryAfterMs: number;

  constructor(cluster: string, request: string, status: number, explanation: string, retryAfterMs = 0) {
    super(cluster, `${request}: ${status} ${explanation}`);
    this.request = request;
    this.status = status;
    this.explanation = explanation;
    this.retryAfterMs = retryAfterMs;
  }
}

/** No answer came. A write may have landed, or may still. */
export class Unreachable extends RequestFailed {
  override readonly name = "Unreachable";
}

export const cameFrom = (error: unknown, cluster: string): error is RequestFailed =>
  error instanceof RequestFailed && error.cluster === cluster;

/** An object does not have the shape that Berth expects. */
export class Unreadable extends Error {
  override readonly name = "Unreadable";
}

export const isRefusal = (error: unknown, ...statuses: number[]): error is Refused =>
  error instanceof Refused && statuses.includes(error.status);

export const isConflict = (error: unknown): boolean => isRefusal(error, 409);

/** The object was deleted between its read and its write. */
export const hasVanished = (error: unknown): boolean => isRefusal(error, 404) && error.request.startsWith("PATCH ");

/** Whether the same request may succeed in a moment. */
export const isPassing = (error: unknown): boolean =>
  error instanceof Unreachable || (error instanceof Refused && (error.status === 429 || error.status >= 500));

/** How long the server asked to be left alone. */
export const retryAfterMs = (error: unknown): number => (error instanceof Refused ? error.retryAfterMs : 0);

/** Gives undefined in place of a refusal with one of these statuses. */
export async function ignoring<T>(statuses: readonly number[], request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (isRefusal(error, ...statuses)) return undefined;
    throw error;
  }
}
