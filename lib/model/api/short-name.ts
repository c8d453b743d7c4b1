import { createHash } from "node:crypto";

const LONGEST_LABEL = 63;

export const shortHash = (text: string, length = 8): string =>
  createHash("sha256").update(text).digest("hex").slice(0, length);

/** An object's name may be longer than a label's value. A longer one is cut, and keeps a hash of the whole. */
export const asLabelValue = (name: string): string =>
  name.length <= LONGEST_LABEL ? name : `${name.slice(0, LONGEST_LABEL - 9)}-${shortHash(name)}`;

export const digestOf = (value: unknown): string => shortHash(JSON.stringify(value), 16);
