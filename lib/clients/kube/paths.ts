import type { ResourceType } from "../../model/api/meta.ts";

export type Location = Pick<ResourceType, "group" | "version" | "plural">;
export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

/** The path of an object or, without a name, of a collection. */
export function pathOf(
  { group, version, plural }: Location,
  { namespace, name }: { readonly namespace?: string | undefined; readonly name?: string | undefined } = {},
): string {
  const root = group ? `/apis/${group}/${version}` : `/api/${version}`;
  const scope = namespace ? `/namespaces/${segment(namespace)}` : "";
  return `${root}${scope}/${plural}${name === undefined ? "" : `/${segment(name)}`}`;
}

/** An API server decodes a slash before it routes, and stores no object under these. */
export const canBeName = (name: string): boolean => !/^\.{0,2}$|[/%]/.test(name);

/** Names come from users' objects. One that would address a different path is never sent. */
function segment(name: string): string {
  if (!canBeName(name)) throw new Error(`"${name}" is not the name of an object.`);
  return encodeURIComponent(name);
}

export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.length
    ? `${path}?${new URLSearchParams(given.map(([key, value]): [string, string] => [key, String(value)]))}`
    : path;
}
