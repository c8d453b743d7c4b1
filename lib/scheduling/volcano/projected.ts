import { createHash } from "node:crypto";
import type { KubeObject } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";

const MAX_LABEL_VALUE = 63;
const HASH_LENGTH = 10;

/** The name of the ResourceFlavor, the AdmissionCheck and the MultiKueueConfig that all Queues share. */
export const SHARED_NAME = "volcano";

/** The name of a Queue's ClusterQueue or Cohort. Jobs carry it in a label, so a long one ends in a hash. */
export function projectedName(queueName: string): string {
  const name = `${SHARED_NAME}-${queueName}`;
  if (name.length <= MAX_LABEL_VALUE) return name;
  const hash = createHash("sha256").update(queueName).digest("hex").slice(0, HASH_LENGTH);
  return `${name.slice(0, MAX_LABEL_VALUE - HASH_LENGTH - 1).replace(/[.-]+$/, "")}-${hash}`;
}

/** The Queue that a Kueue object was projected from. Undefined for anybody else's object. */
export function sourceOf({ metadata }: KubeObject): string | undefined {
  return metadata.labels?.[MARK.installedBy] === "berth" ? metadata.annotations?.[MARK.volcanoQueue] : undefined;
}

export const nameTakenMessage = (kind: string, name: string): string =>
  `Berth needs the name ${name} for a ${kind}, but somebody else's has it. Delete that one or give it another name.`;
