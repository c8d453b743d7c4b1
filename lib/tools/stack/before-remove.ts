import * as z from "zod";
import { messageOf } from "../../model/api/problems.ts";
import { type Account, deployedParameters, isFault } from "./account.ts";
import { askInstaller } from "./installer.ts";

const verdict = z.object({ allowed: z.boolean(), message: z.string().default("") });

async function readVerdict(account: Account, name: string, force: boolean): Promise<z.infer<typeof verdict>> {
  try {
    return verdict.parse(await askInstaller(account, name, { action: "check-remove", ...(force && { force }) }));
  } catch (error) {
    // The function is deleted only after it has taken Berth off the manager, so this is a removal that is being repeated.
    if (isFault(error, "ResourceNotFoundException")) return { allowed: true, message: "" };
    return { allowed: false, message: `Could not learn whether jobs are dispatched: ${messageOf(error)}` };
  }
}

/** Throws while a removal would strand jobs. It runs first, because the framework begins by emptying its bucket. */
export async function checkRemove(account: Account, stackName: string, installer: string, force: boolean) {
  const deployed = await deployedParameters(account, stackName);
  if (!deployed || deployed.install === "false") return;
  const { allowed, message } = await readVerdict(account, installer, force);
  if (!allowed && !force)
    throw new Error(`${message}\nNothing was removed. To go on regardless, pass --param force=true.`);
  if (force && message) account.warn(message);
}
