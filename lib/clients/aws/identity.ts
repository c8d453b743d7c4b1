import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { renewing } from "./renewing.ts";
import type { Credentials } from "./services/calls.ts";

export type Identity = () => Promise<Credentials>;

/** Whatever is signed with a session's credentials dies with the session, so they are given up this long before. */
const SESSION_MARGIN_MS = 15 * 60_000;

const own: Identity = defaultProvider();
const sessions = new Map<string, Identity>();

/** The identity reached by assuming each role in turn, starting from the process's own. Clusters share sessions. */
export function identityThrough(roles: readonly string[]): Identity {
  const role = roles.at(-1);
  if (role === undefined) return own;
  const key = roles.join(" ");
  const session =
    sessions.get(key) ??
    renewing(
      async () => {
        const { assumeRole } = await import("./services/sts.ts");
        return assumeRole(role, await identityThrough(roles.slice(0, -1))());
      },
      ({ expiration }) => (expiration?.getTime() ?? 0) - SESSION_MARGIN_MS,
    );
  sessions.set(key, session);
  return session;
}
