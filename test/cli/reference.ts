/** The text of docs/commands.md and docs/kinds.md. */

import { crdsOf } from "../../lib/controllers/deploy-crds/bundles.ts";
import { schemaOf } from "../../lib/controllers/deploy-crds/crd.ts";
import { apiVersionOf } from "../../lib/model/api/resource.ts";
import { createProgram } from "../../lib/tools/cli/program.ts";

const generated = (source) =>
  `This page is generated from ${source}. To update it, run \`npm test -- test/cli/reference.test.ts --update\`.`;

const code = (text) => `\`${text}\``;
const sentence = (text = "") => text.replace(/^./, (first) => first.toUpperCase()).replace(/(?<=[^.])$/, ".");
const page = (...parts) => `${parts.flat(Number.POSITIVE_INFINITY).filter(Boolean).join("\n\n")}\n`;

function table(titles, rows) {
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return rows.length ? [line(titles), `|${"---|".repeat(titles.length)}`, ...rows.map(line)].join("\n") : "";
}

const EVERY_COMMAND = `## Every command

Commands find the manager as kubectl does, and act with your own rights. They read \`--kubeconfig\`, else the files in \`KUBECONFIG\`,
else \`~/.kube/config\`; credential plugins work. \`--kubeconfig\`, \`--context\` and \`-n\` may stand before the command's name.

- \`--dry-run\` has the API server check the change. \`--dry-run=server\` and \`--dry-run=client\` mean the same.
- A command that takes several names goes on after one fails, and then exits with 1.
- An empty value is refused, so an unset shell variable never selects everything.
- Results go to standard output, and remarks to standard error. Colour is for terminals, and \`NO_COLOR\` turns it off.

| Exit code | Meaning |
|---|---|
| 0 | Done |
| 1 | Failed, or refused |
| 2 | Wrong flags or arguments; nothing was sent |
| 3 | \`status\`, \`doctor\` or \`migrate --check\` found something that needs attention |`;

const SHARED_FLAGS = ["--kubeconfig", "--context", "--help"];

function meaningOf({ description, argChoices, defaultValue, negate, mandatory, variadic }) {
  return [
    sentence(description),
    argChoices && `${variadic ? "Any" : "One"} of ${argChoices.map(code).join(", ")}.`,
    defaultValue !== undefined && !negate && `Default: ${code(defaultValue)}.`,
    mandatory && "Required.",
  ]
    .filter(Boolean)
    .join(" ");
}

function commandSections(command, path) {
  const below = command.commands.filter((each) => command.createHelp().visibleCommands(command).includes(each));
  if (below.length) return below.map((each) => commandSections(each, `${path} ${each.name()}`));
  const written = (argument) => {
    const name = argument.name() + (argument.variadic ? "..." : "");
    return argument.required ? `<${name}>` : `[${name}]`;
  };
  const rows = [
    ...command.registeredArguments.map((each) => [code(written(each)), meaningOf(each)]),
    ...command.options
      .filter(({ long, hidden }) => !hidden && !SHARED_FLAGS.includes(long))
      .map((each) => [code(each.flags), meaningOf(each)]),
  ];
  return [`## ${path}`, sentence(command.description()), table(["Argument or flag", "Meaning"], rows)];
}

export const commandsPage = () =>
  page(
    "# Commands",
    generated("the definitions in `lib/tools/cli`"),
    EVERY_COMMAND,
    commandSections(createProgram(), "berth"),
  );

/** Kubernetes defines these. */
const STANDARD = { conditions: "list of Condition", template: "PodTemplateSpec", tolerations: "list of Toleration" };

function typeOf(schema) {
  if (schema.enum) return schema.enum.map((value) => code(value || '""')).join(", ");
  if (schema["x-kubernetes-int-or-string"]) return "quantity";
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  if (schema.additionalProperties) return `map of ${typeOf(schema.additionalProperties)}`;
  return schema.format === "date-time" ? "time" : (schema.type ?? "any");
}

function* fieldsOf({ properties = {}, required = [] }, path, standard) {
  for (const [name, schema] of Object.entries(properties)) {
    if (!path && ["apiVersion", "kind", "metadata"].includes(name)) continue;
    const known = standard[name] ?? (schema.properties?.matchLabels && "LabelSelector");
    const preset = typeof schema.default === "object" ? undefined : schema.default;
    const note =
      preset === undefined
        ? required.includes(name) && "; required"
        : `; default ${code(JSON.stringify(preset).replace(/^"(.+)"$/, "$1"))}`;
    const inner = known ? {} : (schema.items ?? schema);
    if (!inner.properties || schema.description)
      yield [code(path + name), `${known ?? typeOf(schema)}${note || ""}`, schema.description ?? ""];
    yield* fieldsOf(inner, `${path}${name}${schema.items ? "[]" : ""}.`, standard);
  }
}

function kindSections(bundle, standard) {
  return crdsOf([bundle]).map((facts) => {
    const { resource, description, shortNames = [] } = facts;
    const rows = [...fieldsOf(schemaOf(facts), "", standard)];
    const width = rows.some(([, , meaning]) => meaning) ? 3 : 2;
    const short = shortNames.length ? `; also called ${shortNames.map(code).join(", ")}` : "";
    return [
      `### ${resource.kind}`,
      `${code(apiVersionOf(resource))}, ${resource.namespaced ? "namespaced" : "cluster-wide"}${short}. ${description ?? ""}`.trim(),
      table(
        ["Field", "Type", "Meaning"].slice(0, width),
        rows.map((row) => row.slice(0, width)),
      ),
    ];
  });
}

export const kindsPage = () =>
  page(
    "# Kinds",
    generated("the schemas in `lib/model/api`, as the CRDs serve them"),
    "A required field is required where its parent is present. [CRDs](crds.md) says what else is checked on a write.",
    "## Berth's own",
    kindSections("berth", { conditions: STANDARD.conditions }),
    "## Volcano's",
    "[Volcano Queues](volcano.md) says how they become quota.",
    kindSections("volcano", { conditions: STANDARD.conditions }),
    "## Kueue's",
    "The fields mean what they do in Kueue. [Kueue compatibility](kueue-compatibility.md) lists those that differ or are unsupported.",
    kindSections("kueue", STANDARD),
  );
