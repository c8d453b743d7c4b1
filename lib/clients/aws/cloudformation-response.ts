import pRetry from "p-retry";

export interface ResourceResponse {
  readonly Status: "SUCCESS" | "FAILED";
  readonly Reason: string;
  readonly PhysicalResourceId: string;
  readonly StackId: string;
  readonly RequestId: string;
  readonly LogicalResourceId: string;
}

const MAX_ATTEMPTS = 3;
const ATTEMPT_MS = 2500;
const PAUSE_MS = 250;
/** The whole response may have 4096 bytes, and JSON can double a character. */
const MAX_REASON_BYTES = 1500;

/** The most time that `respond` takes. */
export const RESPONSE_MS = MAX_ATTEMPTS * (ATTEMPT_MS + PAUSE_MS);

/** `url` is presigned: never log it. The body goes as bytes, since the signature allows no content type. */
export async function respond(url: string, response: ResourceResponse): Promise<void> {
  const reason = Buffer.from(response.Reason.replace(/\p{Cc}+/gu, " "))
    .subarray(0, MAX_REASON_BYTES)
    .toString();
  const body = Buffer.from(JSON.stringify({ ...response, Reason: reason }));
  async function put(): Promise<void> {
    const request = { method: "PUT", body, redirect: "error", signal: AbortSignal.timeout(ATTEMPT_MS) } as const;
    const reply = await fetch(url, request).catch(() => undefined);
    await reply?.body?.cancel();
    if (!reply?.ok) throw new Error(`CloudFormation's ResponseURL gave ${reply?.status ?? "no answer"}.`);
  }
  await pRetry(put, { retries: MAX_ATTEMPTS - 1, minTimeout: PAUSE_MS, factor: 1 });
}
