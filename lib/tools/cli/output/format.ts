import { Option } from "commander";
import { printableLines } from "./text.ts";

export interface OutputOptions {
  readonly output?: string | undefined;
}

/** `-o json|yaml`, and whatever other formats the command has. */
export const outputOption = (...others: readonly string[]): Option =>
  new Option("-o, --output <format>", "print in this format").choices(["json", "yaml", ...others]);

export const isForPrograms = ({ output }: OutputOptions): boolean => output === "json" || output === "yaml";

/** `data` as JSON or YAML if `-o` asks for it, and otherwise the text for people. */
export async function formatted(options: OutputOptions, data: unknown, text: () => string): Promise<string> {
  if (!isForPrograms(options)) return text();
  if (options.output === "json") return printableLines(JSON.stringify(data, undefined, 2));
  const { dump, SCALAR_STYLE, visit } = await import("js-yaml");
  const yaml = dump(data, {
    noRefs: true,
    skipInvalid: true,
    lineWidth: -1,
    quoteStyle: "double",
    transform: (documents) =>
      visit(documents, (node) => {
        // An escape means its character only between double quotes.
        if (node.kind === "scalar" && printableLines(node.value) !== node.value)
          node.style = SCALAR_STYLE.DOUBLE_QUOTED;
      }),
  });
  return printableLines(yaml.trimEnd());
}

export async function print(options: OutputOptions, data: unknown, text: () => string): Promise<void> {
  const output = await formatted(options, data, text);
  if (output) console.log(output);
}

/** One of many in a stream: YAML documents need a separator. */
export async function printNext(options: OutputOptions, data: unknown, text: () => string): Promise<void> {
  if (options.output === "yaml") console.log("---");
  await print(options, data, text);
}
