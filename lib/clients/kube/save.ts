import { mergePatch } from "../../model/api/merge-patch.ts";
import type { KubeObject, Resource } from "../../model/api/meta.ts";
import type { KubeClient } from "./client.ts";

interface WithStatus extends KubeObject {
  readonly status?: object | undefined;
}

/** Writes what differs outside `status`, on condition of the version read. Writes nothing if nothing differs. */
export async function save<T extends WithStatus>(
  client: KubeClient,
  resource: Resource<T>,
  read: T,
  next: T,
): Promise<T> {
  const patch = mergePatch({ ...read, status: undefined }, { ...next, status: undefined });
  return patch ? client.patch(resource, read.metadata, patch) : read;
}

/** As `save`, for `status`. */
export async function saveStatus<T extends WithStatus>(
  client: KubeClient,
  resource: Resource<T>,
  read: T,
  status: T["status"],
): Promise<T> {
  const patch = mergePatch(read.status, status);
  return patch ? client.patchStatus(resource, read.metadata, patch) : read;
}
