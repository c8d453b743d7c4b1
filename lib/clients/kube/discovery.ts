import * as z from "zod";
import { apiVersionOf, type ResourceType } from "../../model/api/meta.ts";
import type { KubeClient } from "./client.ts";
import { ignoring } from "./errors.ts";

const groups = z.object({ groups: z.array(z.object({ versions: z.array(z.object({ groupVersion: z.string() })) })) });
const resources = z.object({ resources: z.array(z.object({ name: z.string() })) });

type Type = Pick<ResourceType, "group" | "version" | "plural">;

/** Those whose API group and version the cluster has. One request spares a list for each of the others. */
export async function ofServedGroups<T extends Type>(client: KubeClient, types: readonly T[]): Promise<T[]> {
  const served = groups.parse(await client.json("GET", "/apis")).groups.flatMap(({ versions }) => versions);
  return types.filter((type) => served.some(({ groupVersion }) => groupVersion === apiVersionOf(type)));
}

/** A request for a kind that does not exist is refused with 403 if no role names it, so this asks in another way. */
export async function isServed(client: KubeClient, type: Type): Promise<boolean> {
  const found = await ignoring([404], client.json("GET", `/apis/${apiVersionOf(type)}`));
  return found !== undefined && resources.parse(found).resources.some(({ name }) => name === type.plural);
}
