import * as z from "zod";
import { objectMeta as metadata } from "../meta.ts";
import { kueueKind } from "./group.ts";

const topology = z.object({
  metadata,
  spec: z.object({ levels: z.array(z.object({ nodeLabel: z.string() })) }).optional(),
});

/** Stored so that Kueue's manifests apply. Berth does not act on it. */
export const topologies = kueueKind("Topology", "topologies", "Cluster", topology);
