/** Short enough that a webhook can still answer after a failed attempt. */
export const CLIENT_OPTIONS = {
  requestHandler: { connectionTimeout: 1000, requestTimeout: 2000, throwOnRequestTimeout: true },
};

/** A call to AWS that failed. `code` is AWS's name for the fault, or the system's. */
export class AwsError extends Error {
  readonly code: string;

  constructor(message: string, code: string) {
    super(message);
    this.code = code;
  }
}

/**
 * Keeps only the name of a fault. AWS's own message may quote the signed request with its session token, and a
 * parser's may quote the reply with its secret.
 */
export async function calling<T>(what: string, advice: string, call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (error) {
    const { code, name }: { code?: unknown; name: string } = error instanceof Error ? error : new Error();
    const fault = typeof code === "string" ? code : name;
    throw new AwsError(`Could not ${what} (${fault}). ${advice}`, fault);
  }
}

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
  readonly expiration?: Date | undefined;
}
