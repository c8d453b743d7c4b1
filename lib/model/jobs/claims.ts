import * as z from "zod";
import type { ResourceRules } from "../api/configuration.ts";
import type { ClaimTemplate } from "../api/devices.ts";
import type { PodSpec } from "../api/pod.ts";

// What a pod's ResourceClaimTemplates ask for, and the names under which quota counts that.

const claimed = z.union([z.object({ byClass: z.record(z.string(), z.int()) }), z.object({ problem: z.string() })]);
type Claimed = z.infer<typeof claimed>;

/** By template. One that does not exist is absent. */
export const claimedByTemplate = z.record(z.string(), claimed);
export type Claims = z.infer<typeof claimedByTemplate>;

export function claimedBy({ spec }: ClaimTemplate): Claimed {
  const byClass: Record<string, number> = {};
  for (const { exactly } of spec.spec.devices?.requests ?? []) {
    if (!exactly) return { problem: "uses firstAvailable, so its devices are not known beforehand" };
    if (exactly.allocationMode === "All") return { problem: "asks for all devices, which cannot be counted" };
    if (exactly.adminAccess) return { problem: "asks for adminAccess" };
    byClass[exactly.deviceClassName] = (byClass[exactly.deviceClassName] ?? 0) + (exactly.count ?? 1);
  }
  return { byClass };
}

export const claimTemplateNames = ({ resourceClaims = [] }: PodSpec): string[] =>
  resourceClaims.flatMap(({ resourceClaimTemplateName }) => resourceClaimTemplateName ?? []);

export interface DeviceCharge {
  readonly className: string;
  /** The name that queues give quota for. */
  readonly resource: string;
  readonly count: number;
}

/** `isMissing` is a problem that creating the template would end. */
export type Devices =
  { readonly charges: readonly DeviceCharge[] } | { readonly problem: string; readonly isMissing?: true };

/** The devices of one pod. */
export function devicesOf(spec: PodSpec, claims: Claims, { deviceClassMappings = [] }: ResourceRules): Devices {
  const names = claimTemplateNames(spec);
  if (names.length < (spec.resourceClaims?.length ?? 0))
    return { problem: "it names a ResourceClaim, whose devices other pods may share. Name a ResourceClaimTemplate" };
  const charges: DeviceCharge[] = [];
  for (const name of names) {
    const found = Object.hasOwn(claims, name) ? claims[name] : undefined;
    if (!found) return { problem: `its ResourceClaimTemplate ${name} does not exist`, isMissing: true };
    if ("problem" in found) return { problem: `its ResourceClaimTemplate ${name} ${found.problem}` };
    for (const [className, count] of Object.entries(found.byClass)) {
      const mapping = deviceClassMappings.find(({ deviceClassNames }) => deviceClassNames.includes(className));
      if (!mapping)
        return {
          problem: `no queue counts the DeviceClass ${className}. An administrator can add it to resources.deviceClassMappings in the Configuration`,
        };
      if (mapping.sources?.length)
        return { problem: `the mapping of DeviceClass ${className} has sources, and Berth counts only whole devices` };
      charges.push({ className, resource: mapping.name, count });
    }
  }
  return { charges };
}
