import { addWaits, countOfWaits, noWaits, type Total, WAIT_BOUNDS } from "../../model/history/totals.ts";
import { berth, kueue, type Metric, type Sample } from "./metrics.ts";

type Labels = Sample[0];

/** Adds up the samples that have the same labels. */
function summed(samples: readonly Sample[]): Sample[] {
  const alike = Map.groupBy(samples, ([labels]) => JSON.stringify(labels));
  return [...alike.values()].map((own) => [own[0]?.[0] ?? {}, own.reduce((sum, [, value]) => sum + value, 0)]);
}

const counter = (metric: Metric): Metric => ({ ...metric, type: "counter", samples: summed(metric.samples) });

function histogram(name: string, help: string, totals: readonly Total[], field: "toReserve" | "toStart"): Metric {
  const samples = [...Map.groupBy(totals, ({ clusterQueue = "" }) => clusterQueue)].flatMap(
    ([queue, own]): Sample[] => {
      const [labels, waits] = [
        { cluster_queue: queue },
        own.reduce((sum, each) => addWaits(sum, each[field]), noWaits()),
      ];
      const buckets = [...WAIT_BOUNDS, "+Inf"].map((bound, at): Sample => {
        const counts = waits.counts.slice(0, at + 1);
        return [{ ...labels, le: String(bound) }, countOfWaits({ ...waits, counts }), "_bucket"];
      });
      return [...buckets, [labels, waits.seconds, "_sum"], [labels, countOfWaits(waits), "_count"]];
    },
  );
  return { ...kueue(name, help, samples), type: "histogram" };
}

const isEviction = ({ outcome, reason = "" }: Total): boolean =>
  outcome === "Preempted" || outcome === "Evicted" || reason.startsWith("Deactivated");

/** Counters and histograms of these runs. They only grow for as long as `all` does. */
export function countersOf(all: readonly Total[]): Metric[] {
  const totals = all.filter(({ clusterQueue }) => clusterQueue);
  const samples = (count: (total: Total) => number, more: (total: Total) => Labels = () => ({}), of = totals) =>
    of.map((each): Sample => [{ cluster_queue: each.clusterQueue ?? "", ...more(each) }, count(each)]);
  const runs = (each: Total) => each.runs;
  const finished = totals.filter((each) => ["Succeeded", "Failed"].includes(each.outcome) && !isEviction(each));
  const used = (field: "seconds" | "cost") =>
    totals.flatMap(({ clusterQueue = "", namespace, usage }) =>
      usage.map(({ flavor, resource, ...figures }): Sample => {
        return [{ cluster_queue: clusterQueue, namespace, flavor, resource }, figures[field] ?? 0];
      }),
    );
  return [
    ...[
      kueue(
        "quota_reserved_workloads_total",
        "Reservations.",
        samples((each) => countOfWaits(each.toReserve)),
      ),
      kueue(
        "admitted_workloads_total",
        "Admissions.",
        samples((each) => countOfWaits(each.toStart)),
      ),
      kueue("finished_workloads_total", "Jobs that succeeded or failed.", samples(runs, undefined, finished)),
      kueue(
        "evicted_workloads_total",
        "Evictions.",
        samples(runs, ({ reason = "" }) => ({ reason }), totals.filter(isEviction)),
      ),
      berth(
        "runs_total",
        "Runs by their outcome.",
        samples(runs, ({ outcome }) => ({ outcome })),
      ),
      berth("resource_seconds_total", "Core-seconds, GiB-seconds or piece-seconds.", used("seconds")),
      berth("cost_total", "What that use cost.", used("cost")),
    ].map(counter),
    histogram("quota_reserved_wait_time_seconds", "From being queued to reserving quota.", totals, "toReserve"),
    histogram("admission_wait_time_seconds", "From being queued to being admitted.", totals, "toStart"),
  ];
}
