const UNITS = [
  { suffix: "d", seconds: 86_400 },
  { suffix: "h", seconds: 3600 },
  { suffix: "m", seconds: 60 },
  { suffix: "s", seconds: 1 },
];

/** The time since a timestamp in at most two units, such as `45s`, `3m20s` or `12h`. */
export function age(since: string | undefined, nowMs: number): string | undefined {
  const seconds = Math.max(0, Math.floor((nowMs - Date.parse(since ?? "")) / 1000));
  if (Number.isNaN(seconds)) return undefined;
  const at = UNITS.findIndex((unit) => seconds >= unit.seconds);
  const [large, small] = [UNITS[at], UNITS[at + 1]];
  if (!large) return "0s";
  const whole = Math.floor(seconds / large.seconds);
  const rest = small && whole < 10 ? Math.floor((seconds % large.seconds) / small.seconds) : 0;
  return `${whole}${large.suffix}${rest ? `${rest}${small?.suffix}` : ""}`;
}
