import { messageOf } from "../../model/api/problems.ts";
import { type Account, deployedParameters } from "./account.ts";
import { askInstaller, InstallerFailed } from "./installer.ts";

/** CloudFormation runs the custom resource only if the template has changed, and the manager may have changed instead. */
export async function repairManager(account: Account, stackName: string, installer: string): Promise<void> {
  try {
    const deployed = await deployedParameters(account, stackName);
    if (deployed && deployed.install !== "false") await askInstaller(account, installer, { action: "deploy" });
  } catch (error) {
    if (error instanceof InstallerFailed)
      throw new Error(`The stack is deployed, but its manager is not ready: ${error.message}`);
    account.warn(`The stack is deployed, but its manager could not be checked: ${messageOf(error)}`);
  }
}
