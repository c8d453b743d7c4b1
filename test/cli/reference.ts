/** The text of docs/commands.md and docs/kinds.md. */

import { crdsOf } from "../../lib/controllers/deploy-crds/bundles.ts";
import { apiVersionOf } from "../../lib/model/api/meta.ts";
import { createProgram } from "../../lib/tools/cli/program.ts";

const generated = (source) =>
  `This page is generated from ${source}. To update it, run \`npm test -- test/cli/reference.test.ts --update\`.`;

const code = (text) => `\`${text}\``;
const sentence = (text = "") => text.replace(/^./, (first) => first.toUpperCase()).replace(/(?<=[^.])$/, ".");
const list = (items) => items.map((item) => `- ${item}`).join("\n");
const page = (...parts) => `${parts.flat(Number.POSITIVE_INFINITY).filter(Boolean).join("\n\n")}\n`;

const EVERY_COMMAND = `Commands find the manager as kubectl does, through \`--kubeconfig\`, \`--context\` or \`KUBECONFIG\`, and act with your own rights.
\`berth COMMAND --help\` lists a command's flags.

- Most commands take \`-o json\` or \`-o yaml\`. Most that change something take \`--dry-run\`, which has the API server check the change.
- A command that takes several names goes on after one fails.
- An empty value is refused, so an unset shell variable never selects everything.
- Results go to standard output, and remarks to standard error. \`NO_COLOR\` turns colour off.

The exit code is 1 for a failure or refusal, and 2 for wrong flags or arguments.
It is 3 when \`status\`, \`doctor\` or \`migrate --check\` finds something that needs attention.`;

function usageOf(argument) {
  const name = argument.name() + (argument.variadic ? "..." : "");
  return argument.required ? `<${name}>` : `[${name}]`;
}

function commandLines(command, path) {
  const below = command.commands.filter((each) => command.createHelp().visibleCommands(command).includes(each));
  if (below.length) return below.flatMap((each) => commandLines(each, `${path} ${each.name()}`));
  const required = command.options.filter(({ mandatory }) => mandatory).map(({ flags }) => flags.split(", ").at(-1));
  const usage = [path, ...command.registeredArguments.map(usageOf), ...required].join(" ");
  return [`${code(usage)}: ${sentence(command.description())}`];
}

export const commandsPage = () =>
  page(
    "# Commands",
    EVERY_COMMAND,
    "## Every command",
    list(commandLines(createProgram(), "berth")),
    generated("`lib/tools/cli`"),
  );

function kindLine({ resource, description, shortNames = [] }) {
  const notes = [resource.namespaced && "namespaced", ...shortNames.map(code)].filter(Boolean);
  return `**${resource.kind}**${notes.length ? ` (${notes.join(", ")})` : ""}: ${description}`;
}

const kindSections = (bundle) =>
  Object.entries(Object.groupBy(crdsOf([bundle]), ({ resource }) => apiVersionOf(resource))).map(
    ([apiVersion, kinds]) => [`## ${apiVersion}`, list(kinds.map(kindLine))],
  );

export const kindsPage = () =>
  page(
    "# Kinds",
    "`kubectl explain KIND --recursive` lists a kind's fields, and `kubectl explain KIND.spec.FIELD` describes one. " +
      "Both work in the [sandbox](sandbox.md). Kinds are cluster-wide unless marked, and short names are in brackets.",
    ["berth", "kueue", "volcano"].map(kindSections),
    generated("`lib/model/api`"),
  );
