const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)/gy;
const MAX_SPELLING = 64;

/** Milliseconds in a duration as Go spells it (`90s`, `1h30m`, `0`). Undefined if it is none, or negative. */
export function toMilliseconds(text: string): number | undefined {
  if (text === "0") return 0;
  if (text.length > MAX_SPELLING) return undefined;
  const parts = [...text.matchAll(PART)];
  if (!parts.length || parts.map(([part]) => part).join("") !== text) return undefined;
  return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}

/** As `toMilliseconds`, for what people type: it may begin with days, and have spaces and capitals. */
export function typedMilliseconds(text: string): number | undefined {
  const compact = text.replaceAll(" ", "").toLowerCase();
  return toMilliseconds(compact.replace(/^(\d+(?:\.\d+)?)d/, (_, days) => `${Number(days) * 24}h`));
}

/** Whole seconds in the form that `toMilliseconds` reads, such as `1h30m`. */
export function formatDuration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  const written = Object.entries(parts).filter(([, amount]) => amount > 0);
  return written.map(([unit, amount]) => `${amount}${unit}`).join("") || "0s";
}
