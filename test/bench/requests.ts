import type { Cluster } from "../../lib/tools/sandbox/clusters/cluster.ts";
import { sum } from "./figures.ts";

/** One series of an API server's request counter. */
export interface Requests {
  readonly cluster: string;
  readonly verb: string;
  readonly resource: string;
  readonly subresource: string;
  readonly code: string;
  readonly count: number;
}

export function parseRequests(cluster: string, metrics: string): Requests[] {
  return [...metrics.matchAll(/^apiserver_request_total\{(.*)\} (\S+)$/gm)].map(([, text = "", count]) => {
    const labels = Object.fromEntries([...text.matchAll(/(\w+)="([^"]*)"/g)].map(([, name, value]) => [name, value]));
    const { verb = "", resource = "", subresource = "", code = "" } = labels;
    return { cluster, verb, resource, subresource, code, count: Number(count) };
  });
}

export const nameOf = ({ cluster, verb, resource, subresource, code }: Requests): string =>
  `${cluster.replace(/-\d+$/, "")} ${verb} ${resource}${subresource && `/${subresource}`} ${code}`;

/** What was added between two readings, with all workers counted as one. */
export function between(before: readonly Requests[], after: readonly Requests[]): Requests[] {
  const added = [...after, ...before.map((each) => ({ ...each, count: -each.count }))];
  return [...Map.groupBy(added, nameOf).values()]
    .map((series) => ({ ...series[0], count: sum(series.map(({ count }) => count)) }))
    .filter(({ count }) => count > 0);
}

export const isRead = ({ verb }: Requests): boolean => ["GET", "LIST", "WATCH"].includes(verb);

/** Pods are the Job controller's whoever dispatches, and Events are advice. Refused requests count. */
export const concernsDispatch = ({ resource }: Requests): boolean => !["pods", "events", ""].includes(resource);

export const total = (requests: readonly Requests[]): number => sum(requests.map(({ count }) => count));

/** Gives a function that says what the API servers have served since. */
export async function countRequests(clusters: readonly Cluster[]): Promise<() => Promise<Requests[]>> {
  const readOne = async ({ name, client }: Cluster) =>
    parseRequests(name, (await client.connection.call("GET", "/metrics", { accept: "text/plain" })).text);
  const read = async () => (await Promise.all(clusters.map(readOne))).flat();
  const before = await read();
  return async () => between(before, await read());
}

/** Gives a function that says how many megabytes the API servers have sent since in answer to reads and watches, as compressed. */
export async function countMegabytes(clusters: readonly Cluster[]): Promise<() => Promise<number>> {
  async function readOne({ client }: Cluster): Promise<number> {
    const { text } = await client.connection.call("GET", "/metrics", { accept: "text/plain" });
    const series = [...text.matchAll(/^apiserver_(?:response|watch_events)_sizes_sum\{(.*)\} (\S+)$/gm)];
    return sum(
      series.filter(([, labels]) => !/"WATCH"|[,{]resource=""/.test(labels)).map(([, , bytes]) => Number(bytes)),
    );
  }
  const read = async () => sum(await Promise.all(clusters.map(readOne))) / 1e6;
  const before = await read();
  return async () => (await read()) - before;
}
