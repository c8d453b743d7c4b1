import type { Gauge } from "./metrics.ts";

const quoted = (value: string): string => `"${value.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`;

/** Prometheus' text format, version 0.0.4. */
export function exposition(gauges: readonly Gauge[]): string {
  const lines = gauges.flatMap(({ name, help, samples }) => [
    `# HELP ${name} ${help}`,
    `# TYPE ${name} gauge`,
    ...samples.map(([labels, value]) => {
      const pairs = Object.entries(labels).map(([label, text]) => `${label}=${quoted(text)}`);
      return `${name}${pairs.length ? `{${pairs.join()}}` : ""} ${value === Number.POSITIVE_INFINITY ? "+Inf" : value}`;
    }),
  ]);
  return `${lines.join("\n")}\n`;
}
