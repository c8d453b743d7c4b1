import type { Command } from "commander";
import type { MetricsOptions } from "./metrics-run.ts";
import { wholeNumber, withConnectOptions } from "./options.ts";

export function register(program: Command): void {
  withConnectOptions(program.command("metrics"))
    .description("print the queues' and clusters' gauges for Prometheus")
    .option(
      "--port <number>",
      "serve them at /metrics on this loopback port instead; 0 takes a free one",
      wholeNumber(0, 65_535),
    )
    .action(async (options: MetricsOptions) => {
      const { runMetrics } = await import("./metrics-run.ts");
      await runMetrics(options);
    });
}
