import * as z from "zod";
import { conditions } from "../conditions.ts";
import { objectMeta as metadata } from "../meta.ts";
import { kueueKind } from "./group.ts";

const multiKueueConfig = z.object({
  metadata,
  spec: z.object({ clusters: z.array(z.string()), quotaManagement: z.enum(["Manual", "Automated"]).optional() }),
});
export type MultiKueueConfig = z.infer<typeof multiKueueConfig>;

export const clusterSource = z.object({
  kubeConfig: z.object({ location: z.string(), locationType: z.enum(["Secret", "Path"]).default("Secret") }).optional(),
  clusterProfileRef: z.object({ name: z.string() }).optional(),
});

const multiKueueCluster = z.object({
  metadata,
  spec: z.object({ clusterSource: clusterSource.prefault({}) }).prefault({}),
  status: z.object({ conditions: conditions.optional() }).optional(),
});
export type MultiKueueCluster = z.infer<typeof multiKueueCluster>;

export const multiKueueConfigs = kueueKind("MultiKueueConfig", "multikueueconfigs", "Cluster", multiKueueConfig);
export const multiKueueClusters = kueueKind("MultiKueueCluster", "multikueueclusters", "Cluster", multiKueueCluster);
