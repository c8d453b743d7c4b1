import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const MAX_LINES = 20;

/** The last warnings and errors that a fleet's functions have logged since `sinceMs`. */
export function complaintsSince(directory: string, sinceMs: number): string[] {
  const logs = join(directory, "logs");
  const files = readdirSync(logs).filter((file) => /^(?!manager-|worker-).*\.log$/.test(file));
  const complaints = files.flatMap((file) => {
    const lines = readFileSync(join(logs, file), "utf8").match(/^\{"level":"(WARN|ERROR)".*\}$/gm) ?? [];
    return lines.map((line) => {
      const fields = Object.entries(JSON.parse(line)).filter(
        ([key]) => !/^(function_|sampling|cold|service)/.test(key),
      );
      return { file, ...Object.fromEntries(fields) };
    });
  });
  return complaints
    .filter(({ timestamp }) => Date.parse(timestamp) >= sinceMs)
    .sort((a, b) => a.timestamp.localeCompare(b.timestamp))
    .slice(-MAX_LINES)
    .map((each) => JSON.stringify(each));
}
