import * as z from "zod";
import { configMaps } from "../../model/api/core.ts";
import type { KubeClient } from "../kube/client.ts";

/** The ConfigMap that every user of the manager may read. It holds no secret. */
export const INFO_CONFIG_MAP = { namespace: "kube-public", name: "berth-info" } as const;

const info = z.object({
  namespace: z.string(),
  origin: z.string(),
  apiUrl: z.string(),
  apiCaBundle: z.string().optional(),
});

/** What a command has to know of the deployment that serves a manager. */
export type Info = z.infer<typeof info>;

/** Undefined while no stack is deployed on this cluster. */
export async function readInfo(manager: KubeClient): Promise<Info | undefined> {
  return info.safeParse((await manager.get(configMaps, INFO_CONFIG_MAP))?.data).data;
}
