import type { Cohort } from "../../model/api/kueue/cohort.ts";

/** The cohorts from which following `parentName` never reaches a root. */
export function rootlessCohorts(cohorts: readonly Cohort[]): Set<string> {
  const parents = new Map(cohorts.map(({ metadata, spec }) => [metadata.name, spec.parentName]));
  const rootless = new Set<string>();
  const visited = new Set<string>();
  for (const start of parents.keys()) {
    const path = new Set<string>();
    let name: string | undefined = start;
    for (; name && !visited.has(name); name = parents.get(name)) {
      visited.add(name);
      path.add(name);
    }
    if (name && (path.has(name) || rootless.has(name))) for (const each of path) rootless.add(each);
  }
  return rootless;
}
