import * as z from "zod";
import { apiGroup, objectMeta as metadata } from "./meta.ts";

// Dynamic resource allocation, which Kubernetes serves from 1.34.

const resourceKind = apiGroup("resource.k8s.io", "v1");

const exactRequest = z.looseObject({
  deviceClassName: z.string(),
  count: z.int().optional(),
  allocationMode: z.string().optional(),
  adminAccess: z.boolean().optional(),
});

/** Loose throughout, since it is carried to workers whole. */
const claimTemplate = z.object({
  metadata,
  spec: z.looseObject({
    spec: z.looseObject({
      devices: z
        .looseObject({ requests: z.array(z.looseObject({ exactly: exactRequest.optional() })).optional() })
        .optional(),
    }),
  }),
});
export type ClaimTemplate = z.infer<typeof claimTemplate>;

const deviceClass = z.object({
  metadata,
  spec: z.object({
    selectors: z.array(z.object({ cel: z.object({ expression: z.string() }).optional() })).optional(),
    extendedResourceName: z.string().optional(),
  }),
});
export type DeviceClass = z.infer<typeof deviceClass>;

const attribute = z.object({
  int: z.number().optional(),
  bool: z.boolean().optional(),
  string: z.string().optional(),
  version: z.string().optional(),
});

const device = z.object({
  name: z.string(),
  nodeName: z.string().optional(),
  attributes: z.record(z.string(), attribute).optional(),
});
export type Device = z.infer<typeof device>;

const resourceSlice = z.object({
  metadata,
  spec: z.object({
    driver: z.string(),
    pool: z.object({ name: z.string(), generation: z.int().default(0) }),
    nodeName: z.string().optional(),
    devices: z.array(device).optional(),
  }),
});
export type ResourceSlice = z.infer<typeof resourceSlice>;

const allocated = z.object({ driver: z.string(), pool: z.string(), device: z.string() });

const resourceClaim = z.object({
  metadata,
  status: z
    .object({
      allocation: z.object({ devices: z.object({ results: z.array(allocated).optional() }).optional() }).optional(),
      reservedFor: z.array(z.object({ uid: z.string() })).optional(),
    })
    .optional(),
});
export type ResourceClaim = z.infer<typeof resourceClaim>;

export const claimTemplates = resourceKind(
  "ResourceClaimTemplate",
  "resourceclaimtemplates",
  "Namespaced",
  claimTemplate,
);
export const deviceClasses = resourceKind("DeviceClass", "deviceclasses", "Cluster", deviceClass);
export const resourceSlices = resourceKind("ResourceSlice", "resourceslices", "Cluster", resourceSlice);
export const resourceClaims = resourceKind("ResourceClaim", "resourceclaims", "Namespaced", resourceClaim);

/** Kubernetes' own name for a class's devices as a resource of a node. */
export const deviceResource = (className: string): string => `deviceclass.resource.kubernetes.io/${className}`;
