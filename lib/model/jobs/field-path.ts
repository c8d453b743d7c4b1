import type { FieldPath } from "./job-kind.ts";

const isContainer = (value: unknown): value is Readonly<Record<string | number, unknown>> =>
  typeof value === "object" && value !== null;

export function valueAt(root: unknown, path: FieldPath): unknown {
  return path.reduce(
    (value: unknown, step) => (isContainer(value) && Object.hasOwn(value, step) ? value[step] : undefined),
    root,
  );
}

function replaced(parent: unknown, [step, ...rest]: FieldPath, value: unknown): unknown {
  if (step === undefined) return value;
  if (value === undefined && valueAt(parent, [step]) === undefined) return parent;
  const child = replaced(valueAt(parent, [step]), rest, value);
  if (Array.isArray(parent)) return parent.with(Number(step), child);
  const { [step]: _old, ...others } = isContainer(parent) ? parent : {};
  return child === undefined ? others : { ...others, [step]: child };
}

/** A copy of `root` with one field set, or removed if `value` is undefined. Missing parents are made. */
export function withValueAt<T>(root: T, path: FieldPath, value: unknown): T {
  return replaced(root, path, value) as T;
}
