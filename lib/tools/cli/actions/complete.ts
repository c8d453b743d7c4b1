import type { Command, Option } from "commander";
import { type NamespaceOptions, withKubectlHabits } from "../options.ts";

interface Position {
  readonly command: Command;
  readonly given: NamespaceOptions;
  /** The flag whose value comes next. */
  readonly open: Option | undefined;
  readonly argumentCount: number;
}

function positionAfter(program: Command, words: readonly string[]): Position {
  const given: Record<string, string> = {};
  let [command, argumentCount] = [program, 0];
  let open: Option | undefined;
  for (const word of words) {
    const next = command.commands.find((each) => each.name() === word || each.aliases().includes(word));
    if (open) {
      given[open.attributeName()] = word;
      open = undefined;
    } else if (word.startsWith("-")) {
      open = command.options.find(({ long, short, required }) => required && (word === long || word === short));
    } else if (next) command = next;
    else argumentCount++;
  }
  return { command, given, open, argumentCount };
}

/** A cluster that does not answer leaves the user without names, and with no error in the middle of the line. */
const namesOf = async (what: string, given: NamespaceOptions): Promise<string[]> =>
  (await import("./names.ts")).listNames(what, given).catch(() => []);

async function candidates({ command, given, open, argumentCount }: Position, typed: string): Promise<string[]> {
  const help = command.createHelp();
  if (open) return open.argChoices ?? namesOf(open.name(), given);
  if (typed.startsWith("-")) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  if (command.commands.length) return help.visibleCommands(command).map((each) => each.name());
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[argumentCount] ?? (last?.variadic ? last : undefined);
  return argument ? (argument.argChoices ?? namesOf(argument.name(), given)) : [];
}

/** The words that could replace the last of `words`. */
export async function complete(program: Command, words: readonly string[]): Promise<string[]> {
  const typed = words.at(-1) ?? "";
  const found = await candidates(positionAfter(program, withKubectlHabits(words.slice(0, -1))), typed);
  return [...new Set(found)].filter((word) => word.startsWith(typed) && /^[\w@:./-]+$/.test(word));
}
