import { Argument, type Command } from "commander";

export const HELPER = "__complete";

/** Each script asks the command itself, so that it never falls behind. Where it has no word, the shell offers files. */
const SCRIPTS: Readonly<Record<string, string>> = {
  bash: `_berth() {
  local IFS=$'\\n'
  COMPREPLY=($(berth __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _berth berth`,
  zsh: `#compdef berth
_berth() {
  local -a found
  found=(\${(f)"$(berth __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _berth ]]; then _berth "$@"; else compdef _berth berth; fi`,
  fish: `function __berth_complete
  set -l current (commandline -ct)
  set -l found (berth __complete -- (commandline -opc)[2..] "$current" 2>/dev/null)
  if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$current"; end
end
complete -c berth -f -a '(__berth_complete)'`,
};

export function addCompletionCommands(program: Command): void {
  program
    .command("completion")
    .description("print a script that completes commands, flags and names: `source <(berth completion bash)`")
    .addArgument(new Argument("<shell>", "your shell").choices(Object.keys(SCRIPTS)))
    .action((shell: string) => console.log(SCRIPTS[shell]));

  program
    .command(HELPER, { hidden: true })
    .argument("[words...]")
    .action(async (words: string[]) => {
      for (const word of await (await import("../actions/complete.ts")).complete(program, words)) console.log(word);
    });
}
