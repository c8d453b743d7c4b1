import type { Container, PodSpec } from "../../model/api/pod.ts";
import { type Exact, larger, NOTHING, sum, toExact, withDefaults } from "./exact.ts";

export interface Requirements {
  readonly requests: Exact;
  readonly limits: Exact;
}

export interface ContainerResources extends Requirements {
  readonly name: string;
  readonly sidecar: boolean;
}

/** A pod's requests and limits as they will be once the API server has filled in its defaults. */
export interface PodResources {
  readonly initContainers: readonly ContainerResources[];
  readonly containers: readonly ContainerResources[];
  readonly podLevel: Requirements | undefined;
  readonly overhead: Exact;
}

export interface Defaults {
  readonly container?: Requirements | undefined;
  readonly pod?: Requirements | undefined;
  readonly overhead?: Exact | undefined;
}

const POD_LEVEL_RESOURCE = /^(cpu|memory|hugepages-.*)$/;

function filledIn(written: Container["resources"], defaults: Requirements | undefined): Requirements {
  const own = toExact(written?.limits);
  const limits = withDefaults(own, defaults?.limits ?? NOTHING);
  // The API server copies a limit into a missing request before it looks at any LimitRange.
  const requests = [own, defaults?.requests ?? NOTHING, limits].reduce(withDefaults, toExact(written?.requests));
  return { limits, requests };
}

export function podResources(spec: PodSpec, defaults: Defaults = {}): PodResources {
  const read = ({ name = "", restartPolicy, resources }: Container): ContainerResources => ({
    name,
    sidecar: restartPolicy === "Always",
    ...filledIn(resources, defaults.container),
  });
  const overhead = toExact(spec.overhead);
  return {
    initContainers: spec.initContainers?.map(read) ?? [],
    containers: spec.containers.map(read),
    podLevel: spec.resources && filledIn(spec.resources, defaults.pod),
    overhead: overhead.size ? overhead : (defaults.overhead ?? NOTHING),
  };
}

/** The most that the pod needs at any one time. A sidecar runs beside everything that starts after it. */
export function totalRequests({ initContainers, containers, podLevel, overhead }: PodResources): Exact {
  let sidecars = NOTHING;
  let startUp = NOTHING;
  for (const { sidecar, requests } of initContainers) {
    if (sidecar) sidecars = sum(sidecars, requests);
    else startUp = larger(startUp, sum(sidecars, requests));
  }
  const running = containers.reduce((total, { requests }) => sum(total, requests), sidecars);
  const stated = podLevel ? new Map([...podLevel.requests].filter(([name]) => POD_LEVEL_RESOURCE.test(name))) : NOTHING;
  return sum(withDefaults(stated, larger(running, startUp)), overhead);
}
