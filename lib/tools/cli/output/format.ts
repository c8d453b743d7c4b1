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
  const { Document, visit } = await import("yaml");
  // Version 1.1 quotes `no` and `on`, which Kubernetes' tools would read as booleans.
  const document = new Document(data, { version: "1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      // An escape means its character only between double quotes.
      if (typeof node.value === "string" && printableLines(node.value) !== node.value) node.type = "QUOTE_DOUBLE";
    },
  });
  return printableLines(document.toString({ lineWidth: 0, directives: false }).trimEnd());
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
