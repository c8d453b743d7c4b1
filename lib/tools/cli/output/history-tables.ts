import { stringify } from "csv-stringify/sync";
import { formatDuration } from "../../../model/api/duration.ts";
import { toTimestamp } from "../../../model/api/meta.ts";
import { isInBytes } from "../../../model/api/quantity.ts";
import type { Dimension, HistoryAnswer, UsageRow } from "../../../model/history/questions.ts";
import type { Run, RunOutcome } from "../../../model/history/run.ts";
import { DAY_MS } from "../../../model/history/totals.ts";
import { requestsCell } from "./fleet-tables.ts";
import { type Column, printable, type Style } from "./text.ts";

const STYLES: Partial<Record<RunOutcome, Style>> = {
  Running: "green",
  Failed: "red",
  Preempted: "yellow",
  Evicted: "yellow",
};

const rounded = (value: number | undefined, digits = 2) =>
  value === undefined ? value : Number(value.toFixed(digits));
const between = (from: string | undefined, until: string | undefined) =>
  from && formatDuration(Math.max(0, (until ? Date.parse(until) : Date.now()) - Date.parse(from)));
const costOf = ({ usage }: Run) =>
  usage.reduce<number | undefined>((sum, { cost }) => (cost === undefined ? sum : (sum ?? 0) + cost), undefined);
const flavorsOf = ({ usage }: Run) => [...new Set(usage.map(({ flavor }) => flavor))].join();

export const ATTEMPT_COLUMNS: Column<Run>[] = [
  { title: "OUTCOME", cell: (run) => run.outcome, style: (run) => STYLES[run.outcome] },
  { title: "ENDED", cell: (run) => run.endedAt },
  { title: "WAITED", cell: (run) => between(run.queuedAt, run.startedAt ?? run.endedAt) },
  { title: "RAN", cell: (run) => between(run.startedAt, run.endedAt) },
  { title: "CLUSTER", cell: (run) => run.cluster },
  { title: "RESOURCES", cell: (run) => requestsCell(run.resources) },
];

export const whyItEnded = ({ outcome, message, by }: Run): string | undefined =>
  outcome === "Cancelled" ? `Its job was deleted${by ? ` by ${by}` : ""}.` : message;

export function runColumns({ wide = false, namespaces = false }): Column<Run>[] {
  const more: Column<Run>[] = [
    { title: "KIND", cell: (run) => run.kind },
    { title: "PRIORITY", cell: (run) => run.priority },
    { title: "FLAVORS", cell: flavorsOf },
    { title: "COST", cell: (run) => rounded(costOf(run)) },
    { title: "MESSAGE", cell: whyItEnded },
  ];
  return [
    ...(namespaces ? [{ title: "NAMESPACE", cell: (run: Run) => run.namespace }] : []),
    { title: "JOB", cell: (run) => run.job },
    { title: "USER", cell: (run) => run.user },
    { title: "QUEUE", cell: (run) => run.clusterQueue ?? run.queue },
    ...ATTEMPT_COLUMNS,
    ...(wide ? more : []),
  ];
}

const secondsCell = (seconds: number | undefined) => (seconds === undefined ? seconds : formatDuration(seconds * 1000));

export const usageColumns = (by: readonly Dimension[], currency: string): Column<UsageRow>[] => [
  ...by.map((name) => ({ title: name.toUpperCase(), cell: (row: UsageRow) => row.group[name] })),
  { title: "RESOURCE", cell: ({ resource }) => resource && (isInBytes(resource) ? `${resource}(GiB)` : resource) },
  { title: "HOURS", cell: (row) => rounded(row.hours) },
  { title: "INTERRUPTED", cell: (row) => rounded(row.interruptedHours) },
  { title: "FAILED", cell: (row) => rounded(row.failedHours) },
  { title: "OF-QUOTA", cell: ({ utilisation: part }) => (part === undefined ? part : `${rounded(100 * part, 1)}%`) },
  { title: currency, cell: (row) => rounded(row.cost) },
  { title: "RUNS", cell: (row) => row.runs },
  { title: "MEAN-WAIT", cell: (row) => secondsCell(row.meanWaitSeconds) },
  { title: "LONGEST", cell: (row) => secondsCell(row.longestWaitSeconds) },
];

/** Text that a spreadsheet would take for a formula gets an apostrophe. Numbers are left as they are. */
const csv = (columns: readonly string[], rows: readonly object[]): string =>
  stringify([...rows], {
    header: true,
    columns: [...columns],
    cast: { string: (text) => ({ value: printable(text), escape_formulas: true }) },
  }).trimEnd();

const RUN_FIELDS =
  "namespace job kind user queue clusterQueue cluster priority submittedAt reservedAt startedAt endedAt outcome reason by message resources flavors cost id";

export const runsCsv = (runs: readonly Run[]): string =>
  csv(
    RUN_FIELDS.split(" "),
    runs.map((run) => ({ ...run, resources: requestsCell(run.resources), flavors: flavorsOf(run), cost: costOf(run) })),
  );

const USAGE_FIELDS =
  "resource hours interruptedHours failedHours utilisation cost runs meanWaitSeconds longestWaitSeconds";

export const usageCsv = (by: readonly Dimension[], rows: readonly UsageRow[]): string =>
  csv(
    [...by, ...USAGE_FIELDS.split(" ")],
    rows.map(({ group, ...row }) => ({ ...group, ...row })),
  );

export const FOCUS_GROUPS: readonly Dimension[] = ["day", "namespace", "queue", "user", "cluster", "flavor"];

function focusRow({ group, resource = "", hours, cost = 0 }: UsageRow, currency: string, account: string) {
  const day = new Date(group.day ?? 0);
  const monthStart = (later: number) => toTimestamp(Date.UTC(day.getUTCFullYear(), day.getUTCMonth() + later));
  const unit = resource === "cpu" ? "Core-Hours" : isInBytes(resource) ? "GiB-Hours" : "Hours";
  return {
    ...{ BilledCost: cost, EffectiveCost: cost, ListCost: cost, ContractedCost: cost, BillingCurrency: currency },
    ...{ BillingAccountId: account, BillingAccountName: account },
    ...{ BillingPeriodStart: monthStart(0), BillingPeriodEnd: monthStart(1) },
    ...{ ChargePeriodStart: toTimestamp(day.getTime()), ChargePeriodEnd: toTimestamp(day.getTime() + DAY_MS) },
    ...{ ChargeCategory: "Usage", ChargeClass: undefined, ChargeDescription: `${resource} in flavor ${group.flavor}` },
    ...{ ServiceCategory: "Compute", ServiceName: "Berth" },
    ...{ ProviderName: account, PublisherName: account, InvoiceIssuerName: account },
    ...{ PricingQuantity: hours, PricingUnit: unit, ConsumedQuantity: hours, ConsumedUnit: unit },
    ...{ ListUnitPrice: hours && cost / hours, SkuId: `${group.flavor}:${resource}` },
    ...{ SubAccountId: group.namespace, SubAccountName: group.namespace },
    ...{ x_Queue: group.queue, x_User: group.user, x_Cluster: group.cluster },
  };
}

/** FOCUS 1.2, for a report by FOCUS_GROUPS. `account` names whoever charges. */
export function focusCsv({ rows, currency }: HistoryAnswer<"usage">, account: string): string {
  const blank = { group: {}, runs: 0, hours: 0, interruptedHours: 0, failedHours: 0 };
  const charges = rows.filter(({ hours }) => hours).map((row) => focusRow(row, currency, account));
  return csv(Object.keys(focusRow(blank, currency, account)), charges);
}
