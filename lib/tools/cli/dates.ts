import { en } from "chrono-node";
import { DAY_MS } from "../../model/history/totals.ts";

const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS, w: 7 * DAY_MS };
const MAX_LENGTH = 80;

/** From its first moment, to the first that is no longer part of it. They are the same for a point in time. */
export interface Period {
  readonly fromMs: number;
  readonly untilMs: number;
}

function readWith(parser: typeof en.casual, text: string, nowMs: number): Period | undefined {
  const [found] = parser.parse(text, { instant: new Date(nowMs), timezone: 0 });
  if (found?.text !== text || found.end) return undefined;
  const { start } = found;
  const [year, month, day] = [start.get("year") ?? 0, (start.get("month") ?? 1) - 1, start.get("day") ?? 1];
  const hasDay = start.isCertain("day") || start.isCertain("weekday") || start.isCertain("hour");
  const periodAt = (years: number, days: number): Period => {
    if (!hasDay) return { fromMs: Date.UTC(year - years, month), untilMs: Date.UTC(year - years, month + 1) };
    const dayMs = Date.UTC(year - years, month, day - days);
    if (!start.isCertain("hour")) return { fromMs: dayMs, untilMs: dayMs + DAY_MS };
    const atMs = start.date().getTime() + dayMs - Date.UTC(year, month, day);
    return { fromMs: atMs, untilMs: atMs };
  };
  if (periodAt(0, 0).fromMs <= nowMs || start.isCertain("year")) return periodAt(0, 0);
  // History lies behind, so what is left unsaid is taken from the past.
  return start.isCertain("month") ? periodAt(1, 0) : periodAt(0, start.isCertain("weekday") ? 7 : 1);
}

/** Reads `7d`, `yesterday`, `3 March` or `2030-03-03 14:00`. Times are in UTC unless they name a zone. */
export function parsePeriod(written: string, nowMs: number): Period {
  const text = written.trim();
  const [, count, unit = ""] = /^(\d{1,5})\s*([smhdw])$/i.exec(text) ?? [];
  const agoMs = nowMs - Number(count) * (UNIT_MS[unit.toLowerCase()] ?? 0);
  if (count) return { fromMs: Math.max(0, agoMs), untilMs: Math.max(0, agoMs) };
  // They differ in which of two numbers is the month.
  const parsers = text.length > MAX_LENGTH ? [] : /\d[./-]\d/.test(text) ? [en.casual, en.GB] : [en.casual];
  const [first, second = first] = parsers.flatMap((parser) => readWith(parser, text, nowMs) ?? []);
  const quoted = JSON.stringify(text.slice(0, MAX_LENGTH));
  if (!first || !second)
    throw new Error(`${quoted} is no time. Write one such as 7d, yesterday, 3 March or 2030-03-03.`);
  if (first.fromMs === second.fromMs) return first;
  const [one, other] = [first, second].map(({ fromMs }) => new Date(fromMs).toISOString().slice(0, 10));
  throw new Error(`${quoted} is ambiguous. Write ${one} or ${other}.`);
}
