import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Pair,
  parseAllDocuments,
  type ScalarTag,
  visit,
} from "yaml";
import { messageOf } from "../../../model/api/problems.ts";
import { valueAt } from "../../../model/jobs/field-path.ts";
import type { FieldPath } from "../../../model/jobs/job-kind.ts";
import type { SourceFile } from "./files.ts";
import type { Remark } from "./remarks.ts";

/** What stands for one object in a file. */
export interface Written {
  readonly file: SourceFile;
  readonly value: unknown;
  /** The line of the field, or of the nearest one above it that is written. */
  lineOf(path: FieldPath): number;
}

const MOST_ALIASES = 100_000;

const scalar = (type: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag => ({
  tag: `tag:yaml.org,2002:${type}`,
  default: true,
  test,
  resolve,
});

/** kubectl reads these as YAML 1.1 does, but not its dates or its numbers in base 60. */
const AS_KUBECTL_READS = [
  scalar("bool", /^(y|Y|yes|Yes|YES|on|On|ON)$/, () => true),
  scalar("bool", /^(n|N|no|No|NO|off|Off|OFF)$/, () => false),
  scalar("int", /^0[0-7]+$/, (text) => Number.parseInt(text, 8)),
  scalar("int", /^[-+]?[1-9]\d*(_\d+)+$/, (text) => Number(text.replaceAll("_", ""))),
];

/** What pasting brings along, and the parser's own message does not name. */
const CAUSES: readonly (readonly [line: RegExp, cause: string])[] = [
  [/\u00a0/, "The line has a no-break space. Type a plain one."],
  [/^```/, "The line is a Markdown fence. Remove it."],
  [/^\s*\/[/*]/, "A comment starts with #."],
];

const isMergeKey = ({ key }: Pair) => isScalar(key) && key.source === "<<";

function pairIn(document: Document, given: unknown, name: string): Pair | undefined {
  const node = isAlias(given) ? given.resolve(document) : given;
  if (isSeq(node)) return node.items.map((each) => pairIn(document, each, name)).find(Boolean);
  if (!isMap(node)) return undefined;
  const own = node.items.find(({ key }) => isScalar(key) && String(key.value) === name);
  return own ?? pairIn(document, node.items.find(isMergeKey)?.value, name);
}

/** Follows aliases and merge keys, to where the field is really written. */
function offsetOf(document: Document, path: FieldPath): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    const parent = isAlias(node) ? node.resolve(document) : node;
    const pair = isSeq(parent) ? undefined : pairIn(document, parent, String(step));
    node = isSeq(parent) ? parent.items[Number(step)] : pair?.value;
    const marker = pair?.key ?? node;
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
  }
  return offset;
}

/** The API server's own lists, such as a JobList, leave the kind off their items. */
function* unpack(written: Written): Generator<Written> {
  const { value, file, lineOf } = written;
  const [kind, apiVersion, listed] = ["kind", "apiVersion", "items"].map((field) => valueAt(value, [field]));
  const items = Array.isArray(value) ? value : typeof kind === "string" && kind.endsWith("List") ? listed : undefined;
  if (items === null) return;
  if (!Array.isArray(items)) return yield written;
  const type = typeof kind === "string" && kind !== "List" ? { apiVersion, kind: kind.slice(0, -4) } : undefined;
  for (const [at, item] of items.entries()) {
    const prefix = items === value ? [at] : ["items", at];
    yield* unpack({ file, value: type ? { ...type, ...item } : item, lineOf: (path) => lineOf([...prefix, ...path]) });
  }
}

/** Files that were joined keep their byte order marks. JSON objects in a row, as jq prints them, stay on their lines. */
function asDocuments(joined: string): string {
  const text = joined.replace(/^\uFEFF/gm, "").replace(/\r\n?/g, "\n");
  return /^\s*\{/.test(text) ? text.replace(/(?<=\}\s*\n)\{/g, "--- {") : text;
}

/** Where the first alias without an anchor is, or else where the document starts. */
function offsetOfFault(document: Document): number {
  let offset = document.contents?.range?.[0] ?? 0;
  visit(document, {
    Alias(_, alias) {
      if (alias.resolve(document)) return undefined;
      offset = alias.range?.[0] ?? offset;
      return visit.BREAK;
    },
  });
  return offset;
}

export function parseFile(file: SourceFile): { objects: Written[]; mistakes: Remark[] } {
  const lineCounter = new LineCounter();
  const text = asDocuments(file.text);
  const documents = parseAllDocuments(text, {
    lineCounter,
    merge: true,
    prettyErrors: false,
    logLevel: "error",
    customTags: (tags) => [...AS_KUBECTL_READS, ...tags],
  });
  const objects: Written[] = [];
  const mistakes: Remark[] = [];
  function complain(offset: number, message: string): void {
    const { line } = lineCounter.linePos(offset);
    const written = text.slice(lineCounter.lineStarts[line - 1], lineCounter.lineStarts[line]);
    const cause = CAUSES.find(([pattern]) => pattern.test(written))?.[1] ?? message;
    mistakes.push({ file: file.name, line, message: `This is not valid YAML: ${cause}` });
  }
  for (const document of documents) {
    // Later errors mostly follow from the first.
    const [error] = document.errors;
    if (error) {
      complain(error.pos[0], error.message);
      continue;
    }
    try {
      // Through JSON, as kubectl sends it: that also refuses an alias that contains itself.
      const value: unknown = JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: MOST_ALIASES }) ?? null));
      const lineOf = (path: FieldPath) => lineCounter.linePos(offsetOf(document, path)).line;
      if (value !== null) for (const each of unpack({ file, value, lineOf })) objects.push(each);
    } catch (thrown) {
      complain(offsetOfFault(document), messageOf(thrown).split("\n")[0] ?? "");
    }
  }
  return { objects, mistakes };
}
