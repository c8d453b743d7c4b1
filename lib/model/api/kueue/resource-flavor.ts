import * as z from "zod";
import { objectMeta as metadata, stringMap } from "../meta.ts";
import { taint, toleration } from "../pod.ts";
import { kueueKind } from "./group.ts";

const resourceFlavor = z.object({
  metadata,
  spec: z
    .object({
      nodeLabels: stringMap.optional(),
      nodeTaints: z.array(taint).optional(),
      tolerations: z.array(toleration).optional(),
      topologyName: z.string().optional(),
    })
    .prefault({}),
});
export type ResourceFlavor = z.infer<typeof resourceFlavor>;

export const resourceFlavors = kueueKind("ResourceFlavor", "resourceflavors", "Cluster", resourceFlavor);
