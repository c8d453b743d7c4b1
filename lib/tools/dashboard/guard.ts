import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With no policy allowed, the browser refuses to turn any string into markup or script.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

export const SAFETY_HEADERS = new Map([
  ["content-security-policy", POLICY.join("; ")],
  ["cross-origin-opener-policy", "same-origin"],
  ["cross-origin-resource-policy", "same-origin"],
  ["x-content-type-options", "nosniff"],
  ["referrer-policy", "no-referrer"],
  ["cache-control", "no-store"],
]);

/** Any port passes, so that a forwarded one works. A name that DNS could point here does not. */
const OWN_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/;

export class Denied extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function checkCaller({ method, headers: { host = "", origin } }: IncomingMessage): void {
  if (!OWN_HOST.test(host)) throw new Denied(403, "The dashboard answers only at 127.0.0.1 or localhost.");
  if (origin !== undefined && origin !== `http://${host}`)
    throw new Denied(403, "The dashboard answers only its own page.");
  if (method !== "GET") throw new Denied(405, "The dashboard is read-only.");
}

const digest = (text: string) => createHash("sha256").update(text).digest();

/** The token comes in a header, because a browser would send a cookie to every other port of this host too. */
export function checkToken({ headers }: IncomingMessage, token: string): void {
  if (!timingSafeEqual(digest(headers.authorization ?? ""), digest(`Bearer ${token}`)))
    throw new Denied(401, "Open the address that the command printed, with its token.");
}
