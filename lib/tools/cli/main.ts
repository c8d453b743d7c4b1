import { EXIT_CODE } from "./exit-codes.ts";
import { run } from "./program.ts";

// A reader that has seen enough, such as `head`, is no fault.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  process.exit(error.code === "EPIPE" ? 0 : EXIT_CODE.failed),
);

await run(process.argv.slice(2));
