import { showNewNodes } from "../../../scheduling/placement/pools/report.ts";
import { abridged } from "../../../scheduling/reports/figure.ts";
import type { PoolReport } from "../../../scheduling/reports/pools.ts";
import type { WorkerReport } from "../../insight/report.ts";
import { age, type Column } from "./text.ts";

const headroomCell = ({ limits }: PoolReport): string =>
  limits.map(({ resource, headroom, limit }) => `${resource} ${headroom.text}/${limit.text}`).join(", ") || "no limit";

const shortagesOf = ({ shortages }: PoolReport, nowMs: number): string[] =>
  shortages.map(({ capacityType, cause, since }) => `${capacityType} ${cause} for ${age(since, nowMs)}`);

/** What a table of clusters says of their pools. */
export const growthColumns = (nowMs: number): Column<WorkerReport>[] => [
  {
    title: "HEADROOM/LIMIT",
    cell: ({ pools }) =>
      abridged(pools.map((pool) => `${pool.name} (${pool.state === "Ready" ? headroomCell(pool) : pool.state})`)),
  },
  {
    title: "SHORT",
    cell: ({ pools }) =>
      abridged(pools.flatMap((pool) => shortagesOf(pool, nowMs).map((each) => `${pool.name} ${each}`))),
    style: () => "yellow",
  },
];

function messageCell({ problem, shortages }: PoolReport): string {
  const told = shortages.map(
    ({ capacityType, instanceTypes = [], until, message }) =>
      `${[capacityType, abridged(instanceTypes)].join(" ").trim()} is avoided until ${until}: ${message}`,
  );
  return [problem ?? [], told].flat().join("; ");
}

const DETAILS: Column<PoolReport>[] = [
  { title: "AUTOSCALER", cell: (pool) => pool.autoscaler },
  {
    title: "RESERVATIONS",
    cell: ({ reservations }) =>
      reservations.map(({ id, drainsAt }) => (drainsAt ? `${id} until ${drainsAt}` : id)).join(", "),
  },
  { title: "MESSAGE", cell: messageCell },
];

export const poolColumns = ({ nowMs, wide }: { nowMs: number; wide?: boolean }): Column<PoolReport>[] => [
  { title: "WORKER", cell: (pool) => pool.cluster },
  { title: "NAME", cell: (pool) => pool.name },
  { title: "STATE", cell: (pool) => pool.state, style: ({ state }) => (state === "Ready" ? "green" : "yellow") },
  { title: "TYPES", cell: (pool) => pool.capacityTypes.join() },
  { title: "HEADROOM/LIMIT", cell: headroomCell },
  { title: "LAUNCHING", cell: (pool) => pool.launching.map(showNewNodes).join(", ") },
  { title: "TO LAUNCH", cell: (pool) => pool.toLaunch.map(showNewNodes).join(", ") },
  { title: "SHORT", cell: (pool) => shortagesOf(pool, nowMs).join(", "), style: () => "yellow" },
  ...(wide ? DETAILS : []),
];
