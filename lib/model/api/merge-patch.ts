import { isDeepStrictEqual } from "node:util";

type Fields = Readonly<Record<string, unknown>>;

export const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** As stored: no undefined fields, and no difference between an empty list and none. */
const stored = (value: unknown): unknown =>
  value === undefined || value === null || (Array.isArray(value) && !value.length)
    ? undefined
    : JSON.parse(JSON.stringify(value));

/** The JSON merge patch that turns `before` into `after`. Undefined if they are the same. */
export function mergePatch(before: object | undefined, after: object | undefined): Record<string, unknown> | undefined {
  const [from, to] = [{ ...before } as Fields, { ...after } as Fields];
  const changes = [...new Set([...Object.keys(from), ...Object.keys(to)])].flatMap((key): [string, unknown][] => {
    const [old, next] = [from[key], to[key]];
    if (old === next) return [];
    if (isFields(old) && isFields(next)) {
      const inner = mergePatch(old, next);
      return inner ? [[key, inner]] : [];
    }
    return isDeepStrictEqual(stored(old), stored(next)) ? [] : [[key, stored(next) ?? null]];
  });
  return changes.length ? Object.fromEntries(changes) : undefined;
}

/** A JSON merge patch: null removes a field, and a list replaces the whole list. */
export interface MergePatch {
  readonly metadata?: Record<string, unknown>;
  readonly [field: string]: unknown;
}

/** The API server adds defaults and drops empty values, so neither counts as a difference. */
export function isReflectedIn(live: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) {
    const items: unknown[] = Array.isArray(live) ? live : [];
    return items.length === wanted.length && wanted.every((each, at) => isReflectedIn(items[at], each));
  }
  if (typeof wanted !== "object" || wanted === null) return live === wanted || (live === undefined && !wanted);
  const fields = new Map(Object.entries(live ?? {}));
  return Object.entries(wanted).every(([name, each]) => each === undefined || isReflectedIn(fields.get(name), each));
}
