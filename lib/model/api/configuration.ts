import { load } from "js-yaml";
import * as z from "zod";
import type { ConfigMap } from "./core.ts";
import { duration } from "./duration-field.ts";
import { describeProblems, messageOf } from "./problems.ts";
import { labelSelector } from "./selector.ts";

const transformation = z.object({
  input: z.string(),
  strategy: z.enum(["Retain", "Replace"]).default("Retain"),
  multiplyBy: z.string().optional(),
  outputs: z.record(z.string(), z.union([z.number(), z.string()])).default({}),
});

const deviceClassMapping = z.object({
  name: z.string(),
  deviceClassNames: z.array(z.string()),
  sources: z.array(z.unknown()).optional(),
});

const mapsEachOnce = (mappings: readonly z.infer<typeof deviceClassMapping>[]): boolean => {
  const classes = mappings.flatMap(({ deviceClassNames }) => [...new Set(deviceClassNames)]);
  return new Set(classes).size === classes.length;
};

const resources = z.object({
  deviceClassMappings: z.array(deviceClassMapping).refine(mapsEachOnce, "a DeviceClass has two names").optional(),
  excludeResourcePrefixes: z.array(z.string()).default([]),
  transformations: z.array(transformation).default([]),
});
export type ResourceRules = z.infer<typeof resources>;

const waitForPodsReady = z.object({
  enable: z.boolean().default(true),
  timeout: duration.prefault("30m"),
  recoveryTimeout: duration.optional(),
  blockAdmission: z.boolean().default(false),
  requeuingStrategy: z
    .object({
      timestamp: z.enum(["Eviction", "Creation"]).default("Eviction"),
      backoffLimitCount: z.int().min(0).optional(),
      backoffBaseSeconds: z.int().min(0).default(60),
      backoffMaxSeconds: z.int().min(0).default(3600),
    })
    .prefault({}),
});

const fairSharing = z.object({
  enable: z.boolean().default(true),
  preemptionStrategies: z.array(z.enum(["LessThanOrEqualToFinalShare", "LessThanInitialShare"])).optional(),
});

const admissionFairSharing = z.object({
  usageHalfLifeTime: duration.prefault(0),
  usageSamplingInterval: duration.refine((ms) => ms > 0, "must be above 0").prefault("5m"),
  resourceWeights: z.record(z.string(), z.number().min(0)).default({}),
});

const retention = z.object({ afterFinished: duration.optional(), afterDeactivatedByKueue: duration.optional() });

/** The keys of Kueue's `Configuration` that change decisions. Durations come out in milliseconds. */
const configuration = z.object({
  manageJobsWithoutQueueName: z.boolean().default(false),
  managedJobsNamespaceSelector: labelSelector.optional(),
  resources: resources.prefault({}),
  waitForPodsReady: waitForPodsReady.prefault({}),
  fairSharing: fairSharing.optional(),
  admissionFairSharing: admissionFairSharing.optional(),
  objectRetentionPolicies: z.object({ workloads: retention.prefault({}) }).prefault({}),
});
export type Configuration = z.infer<typeof configuration>;

export interface ReadConfiguration {
  /** The defaults, if there is a `problem`. */
  readonly configuration: Configuration;
  /** Keys that Berth does not act on, as paths. */
  readonly ignored: readonly string[];
  readonly problem?: string;
}

export const DEFAULT_CONFIGURATION: Configuration = configuration.parse({});

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function droppedKeys(written: unknown, kept: unknown, prefix = ""): string[] {
  if (!isRecord(written) || !isRecord(kept)) return [];
  return Object.entries(written).flatMap(([key, value]) =>
    key in kept ? droppedKeys(value, kept[key], `${prefix}${key}.`) : [prefix + key],
  );
}

/** As in Kueue, a key with nothing after it is the same as no key. */
const withoutNulls = (value: unknown): unknown =>
  JSON.parse(JSON.stringify(value, (_, each) => each ?? undefined) ?? "{}");

export function parseConfiguration(source = ""): ReadConfiguration {
  const unusable = (problem: string) => ({ configuration: DEFAULT_CONFIGURATION, ignored: [], problem });
  let written: unknown;
  try {
    written = /^\s*[^#\s]/m.test(source) ? withoutNulls(load(source)) : {};
  } catch (error) {
    return unusable(messageOf(error).split("\n")[0] ?? "");
  }
  const parsed = configuration.safeParse(written);
  if (!parsed.success) return unusable(describeProblems(parsed.error));
  const ignored = droppedKeys(written, parsed.data).filter((key) => key !== "apiVersion" && key !== "kind");
  return { configuration: parsed.data, ignored };
}

export const holdsBrake = (control: ConfigMap | undefined): boolean => control?.data?.paused === "true";
