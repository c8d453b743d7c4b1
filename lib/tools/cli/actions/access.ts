import { ignoring } from "../../../clients/kube/errors.ts";
import { type Info, readInfo } from "../../../clients/manager/info.ts";
import type { ManagerAccess } from "../../../clients/services.ts";
import { parseParameters } from "../../../model/api/parameters.ts";
import { connect } from "../connect.ts";
import type { ChangeOptions } from "../options.ts";

export interface Access extends ManagerAccess {
  /** Undefined while no stack is deployed. */
  readonly info: Info | undefined;
  /** The namespace of the jobs and LocalQueues that are meant. */
  readonly namespace: string;
}

/** The manager with the user's own rights. Under `--dry-run` its client stores nothing. */
export function openManager(options: ChangeOptions): Pick<Access, "manager" | "namespace"> {
  const { client, namespace } = connect(options);
  return { manager: client.with({ dryRun: options.dryRun ?? false }), namespace: options.namespace ?? namespace };
}

/** As `openManager`, for a command that also has to know where Berth keeps its own objects. */
export async function openDeployment(options: ChangeOptions, berthNamespace?: string): Promise<Access> {
  const opened = openManager(options);
  const info = await ignoring([403], readInfo(opened.manager));
  if (info && berthNamespace && berthNamespace !== info.namespace)
    throw new Error(`Berth is deployed with the parameter namespace=${info.namespace}, and not ${berthNamespace}.`);
  const namespace = info?.namespace ?? berthNamespace;
  const parameters = parseParameters({ ...(namespace && { namespace }), ...(info && { origin: info.origin }) });
  return { ...opened, info, parameters };
}
