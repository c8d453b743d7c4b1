import * as z from "zod";
import { objectMeta as metadata } from "../meta.ts";
import { berthKind } from "./group.ts";

const pluginName = z.string().min(1).max(63);

const pluginNames = (description: string) =>
  z.array(pluginName).max(64).optional().meta({ description, "x-kubernetes-list-type": "set" });

const schedulingProfileSpec = z.object({
  postBatch: pluginNames("Limit how many clusters one cycle picks. By default, every filter or scorer that can."),
  preFilter: pluginNames("Run once before the filters. By default, every filter that has this step."),
  filter: pluginNames("Rule clusters out, in this order. By default, the built-in list."),
  preScore: pluginNames("Run once before the scorers. By default, every scorer that has this step."),
  score: pluginNames("Rank clusters: the first decides, and later ones break ties. By default, the built-in list."),
  pluginConfig: z
    .array(z.object({ name: pluginName, args: z.record(z.string(), z.unknown()) }))
    .max(64)
    .optional()
    .meta({
      description: "Arguments for plugins.",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["name"],
    }),
});

const schedulingProfile = z.object({ metadata, spec: schedulingProfileSpec.prefault({}) });
export type SchedulingProfile = z.infer<typeof schedulingProfile>;

export const schedulingProfiles = berthKind("SchedulingProfile", "schedulingprofiles", "Cluster", schedulingProfile);
