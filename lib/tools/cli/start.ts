// The launcher's entry. A user's configuration has to be in place before any module asks for `#config`.
import { existsSync } from "node:fs";
import { messageOf } from "../../model/api/problems.ts";

const OWN_CONFIG = "berth.config.ts";

/** The sandbox runs the working directory's anyway. No other command runs a file that the user has not named. */
function configFile(): string | undefined {
  if (process.argv[2] === "sandbox") return existsSync(OWN_CONFIG) ? OWN_CONFIG : undefined;
  return process.env.BERTH_CONFIG;
}

const file = configFile();
try {
  if (file) await (await import("./load-config.ts")).loadConfig(file);
} catch (error) {
  console.error(`berth: Cannot load ${file}: ${messageOf(error).replace(/\s*\n\s*/g, " ")}`);
  process.exit(1);
}

// A reader that has seen enough, such as `head`, is no fault.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

await (await import("./program.ts")).run(process.argv.slice(2));
