import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command, CommanderError } from "commander";
import { PACKAGE_ROOT } from "../sandbox/places.ts";
import * as completion from "./completion.ts";
import * as crds from "./crds.ts";
import { EXIT_CODE } from "./exit-codes.ts";
import * as get from "./get.ts";
import * as jobs from "./jobs.ts";
import { withKubectlHabits } from "./kubectl-habits.ts";
import * as logs from "./logs.ts";
import * as manager from "./manager.ts";
import * as metrics from "./metrics.ts";
import { reasonOf } from "./output/reason.ts";
import { warn } from "./output/text.ts";
import * as plan from "./plan.ts";
import * as queues from "./queues.ts";
import * as render from "./render.ts";
import * as sandbox from "./sandbox.ts";
import * as status from "./status.ts";
import * as ui from "./ui.ts";
import * as why from "./why.ts";
import * as workers from "./workers.ts";

const GROUPS = {
  "Try it out:": [sandbox, plan],
  "Look:": [status, get, why, logs, ui, metrics],
  "Jobs:": [jobs],
  "Queues:": [queues],
  "Workers:": [workers],
  "Manager:": [manager, crds, render],
  "Other:": [completion],
};

const complain = (message: string) => warn(message.trim().replace(/\s*\n\s*/g, " "));

/** An empty value is what an unset shell variable gives, and must stand neither for everything nor for a default. */
function refuseEmptyValues(_: Command, command: Command): void {
  const isEmpty = (value: unknown) => [value].flat().some((each) => typeof each === "string" && !each.trim());
  const option = command.options.find((each) => isEmpty(command.getOptionValue(each.attributeName())));
  if (option) command.error(`${option.long} must not be empty.`);
  const argument = command.registeredArguments.find((_, at) => isEmpty(command.processedArgs[at]));
  if (argument && command.name() !== completion.HELPER) command.error(`<${argument.name()}> must not be empty.`);
}

export function createProgram(): Command {
  const { version, description } = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8"));
  const program = new Command("berth")
    .description(description)
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: (text) => complain(text.replace(/^error: /, "")) })
    .hook("preAction", refuseEmptyValues);
  for (const [heading, files] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const file of files) file.register(program);
  }
  return program.helpCommand(true);
}

/** Runs one command line, and sets the process's exit code. */
export async function run(words: readonly string[]): Promise<void> {
  try {
    await createProgram().parseAsync(withKubectlHabits(words), { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode && EXIT_CODE.wrongUsage;
    else {
      complain(reasonOf(error));
      process.exitCode = EXIT_CODE.failed;
    }
  }
}
