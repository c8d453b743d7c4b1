import * as z from "zod";
import { objectMeta as metadata, timestamp } from "../meta.ts";
import { vpaKind } from "./group.ts";

const histogram = z.object({
  referenceTimestamp: timestamp.nullish(),
  totalWeight: z.number().optional(),
  bucketWeights: z.record(z.string(), z.unknown()).optional().describe("From bucket index to weight."),
});

const status = z.object({
  version: z.string().optional().describe("The format of the histograms."),
  lastUpdateTime: timestamp.nullish(),
  firstSampleStart: timestamp.nullish(),
  lastSampleStart: timestamp.nullish(),
  totalSamplesCount: z.int().optional(),
  cpuHistogram: histogram.optional(),
  memoryHistogram: histogram.optional(),
});

const spec = z.object({ vpaObjectName: z.string().optional(), containerName: z.string().optional() });

export const verticalPodAutoscalerCheckpoints = vpaKind(
  "VerticalPodAutoscalerCheckpoint",
  "verticalpodautoscalercheckpoints",
  "Namespaced",
  z.object({ metadata, spec: spec.optional(), status: status.optional() }),
);
