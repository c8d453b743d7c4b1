import * as z from "zod";
import { objectMeta as metadata, stringMap } from "../meta.ts";
import { kueueKind } from "./group.ts";

const retryStrategy = z.object({
  backoffLimitCount: z.int().default(3),
  backoffBaseSeconds: z.int().default(60),
  backoffMaxSeconds: z.int().default(1800),
});

const selectorUpdate = z.object({ key: z.string(), valueFromProvisioningClassDetail: z.string() });

const spec = z.object({
  provisioningClassName: z.string(),
  parameters: stringMap.optional(),
  managedResources: z.array(z.string()).optional(),
  retryStrategy: retryStrategy.prefault({}),
  podSetUpdates: z.object({ nodeSelector: z.array(selectorUpdate).optional() }).optional(),
  podSetMergePolicy: z.enum(["IdenticalPodTemplates", "IdenticalWorkloadSchedulingRequirements"]).optional(),
});

/** Stored so that Kueue's manifests apply. Berth does not act on it. */
export const provisioningRequestConfigs = kueueKind(
  "ProvisioningRequestConfig",
  "provisioningrequestconfigs",
  "Cluster",
  z.object({ metadata, spec: spec.optional() }),
);
