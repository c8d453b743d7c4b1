import type { KubeObject } from "../api/meta.ts";
import { OPTION } from "../api/names.ts";
import { perObject } from "../memo.ts";
import type { ResourceUse } from "./run.ts";

const ENTRY = /^([\w./:-]+)\s*=\s*(\d+(?:\.\d*)?|\.\d+)$/;

/** By `RESOURCE` or `FLAVOR:RESOURCE`. Where there is a `problem`, there are no prices. */
export const pricesOn = perObject(({ metadata }: KubeObject) => {
  const entries = metadata.annotations?.[OPTION.prices]?.split(/[,;\n]/).map((each) => each.trim()) ?? [];
  const wrong = entries.find((each) => each && !ENTRY.test(each));
  if (wrong !== undefined)
    return { problem: `${JSON.stringify(wrong)} in ${OPTION.prices} is not RESOURCE=PRICE, such as cpu=0.04` };
  const pairs = entries.flatMap((each) => (each ? [each.split("=")] : []));
  return { byName: new Map(pairs.map(([name = "", price]) => [name.trim(), Number(price)])) };
});

/** The price of a core, a GiB or a piece for an hour. A cluster's price outranks its flavor's. */
export type PriceList = (flavor: string, resource: string, cluster: string | undefined) => number | undefined;

export function priceList(flavors: readonly KubeObject[], workers: readonly KubeObject[]): PriceList {
  const indexed = (objects: readonly KubeObject[]) =>
    new Map(objects.map((each) => [each.metadata.name, pricesOn(each).byName]));
  const [ofFlavors, ofWorkers] = [indexed(flavors), indexed(workers)];
  return (flavor, resource, cluster) => {
    const own = ofWorkers.get(cluster ?? "");
    return own?.get(`${flavor}:${resource}`) ?? own?.get(resource) ?? ofFlavors.get(flavor)?.get(resource);
  };
}

export const priced = (usage: readonly ResourceUse[], cluster: string | undefined, prices: PriceList): ResourceUse[] =>
  usage.map((each) => {
    const price = prices(each.flavor, each.resource, cluster);
    return price === undefined ? each : { ...each, cost: (each.seconds / 3600) * price };
  });
