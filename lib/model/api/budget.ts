import * as z from "zod";
import { berthKind } from "./berth.ts";
import { objectMeta as metadata, timestamp } from "./meta.ts";

/** Stands for money among the names of resources. */
export const COST = "cost";

const figures = (description: string) => z.record(z.string(), z.number()).describe(description);

const spec = z.object({
  clusterQueue: z.string().optional().describe("The queue whose jobs it pays for."),
  cohort: z.string().optional().describe("The cohort whose queues it pays for, however deep."),
  period: z
    .enum(["Day", "Week", "Month", "Quarter", "Year"])
    .default("Month")
    .describe("In UTC. A week starts on Monday."),
  hours: z
    .record(z.string(), z.number().min(0))
    .optional()
    .describe("By resource: core-hours, GiB-hours or piece-hours."),
  cost: z.number().min(0).optional().describe("Money, at the prices of flavors and clusters."),
  action: z
    .enum(["Warn", "IdleOnly", "Hold"])
    .default("Hold")
    .describe("What becomes of a job that it does not cover."),
});

const status = z.object({
  meteredAt: timestamp,
  renewsAt: timestamp,
  spent: figures("What had been used in this period by then."),
  perHour: figures("What has been used each hour since."),
  balance: figures("What is left after all that the running jobs may still use."),
});
export type BudgetStatus = z.infer<typeof status>;

const budget = z.object({ metadata, spec, status: status.optional() });
export type Budget = z.infer<typeof budget>;

export const budgets = berthKind("Budget", "budgets", "Cluster", budget);

/** By resource, and under COST for money. */
export const limitsOf = ({ spec }: Budget): Record<string, number> => ({
  ...spec.hours,
  ...(spec.cost !== undefined && { [COST]: spec.cost }),
});

const MONTHS = { Month: 1, Quarter: 3, Year: 12 };

/** The calendar period that holds this moment. */
export function periodOf({ spec: { period } }: Budget, nowMs: number): { startMs: number; endMs: number } {
  const now = new Date(nowMs);
  const [year, month, day] = [now.getUTCFullYear(), now.getUTCMonth(), now.getUTCDate()];
  if (period === "Day" || period === "Week") {
    const [first, days] = period === "Day" ? [day, 1] : [day - ((now.getUTCDay() + 6) % 7), 7];
    return { startMs: Date.UTC(year, month, first), endMs: Date.UTC(year, month, first + days) };
  }
  const first = month - (month % MONTHS[period]);
  return { startMs: Date.UTC(year, first), endMs: Date.UTC(year, first + MONTHS[period]) };
}
