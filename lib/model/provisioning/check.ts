import type { Verdict } from "../api/conditions.ts";
import {
  type AdmissionCheck,
  type ProvisioningRequestConfig,
  type ProvisioningSpec,
  provisioningRequestConfigs,
} from "../api/kueue.ts";
import { KUEUE } from "../api/names.ts";

/** An AdmissionCheck that is passed once an autoscaler has provided the job's nodes. */
export type ProvisioningCheck = { readonly name: string } & (
  | { readonly config: ProvisioningSpec }
  | { readonly config?: undefined; readonly problem: string }
);

export const isProvisioningCheck = ({ spec }: AdmissionCheck): boolean => spec.controllerName === KUEUE.provisioning;

const { group, kind } = provisioningRequestConfigs;

export const configNameOf = ({ spec: { parameters } }: AdmissionCheck): string | undefined =>
  parameters?.apiGroup === group && parameters.kind === kind ? parameters.name : undefined;

export const NAMES_NO_CONFIG = `must name a ${kind} of the apiGroup ${group}`;

export function withConfig(check: AdmissionCheck, configs: readonly ProvisioningRequestConfig[]): ProvisioningCheck {
  const { name } = check.metadata;
  const wanted = configNameOf(check);
  if (!wanted) return { name, problem: `Its parameters ${NAMES_NO_CONFIG}.` };
  const found = configs.find(({ metadata }) => metadata.name === wanted);
  if (!found?.spec)
    return { name, problem: `${kind} ${wanted} ${found ? "has no spec.provisioningClassName" : "does not exist"}.` };
  const [field] = Object.entries(found.spec.retryStrategy).find(([, value]) => value < 0) ?? [];
  return field
    ? { name, problem: `${kind} ${wanted} has a negative spec.retryStrategy.${field}. Set it to 0 or more.` }
    : { name, config: found.spec };
}

/** The check's `Active` condition. */
export function activityOf(check: ProvisioningCheck): Verdict {
  if (!check.config) return { type: "Active", holds: false, reason: "BadParametersRef", message: check.problem };
  const message = `It asks for nodes with the class ${check.config.provisioningClassName}.`;
  return { type: "Active", holds: true, reason: "Active", message };
}
