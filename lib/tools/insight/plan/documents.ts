import {
  binaryTag,
  boolYaml11Tag,
  CORE_SCHEMA,
  constructFromEvents,
  EVENT_ID,
  type Event,
  getScalarValue,
  intCoreTag,
  legacyMapTag,
  mergeTag,
  parseEvents,
  YAMLException,
} from "js-yaml";
import { messageOf } from "../../../model/api/problems.ts";
import { valueAt } from "../../../model/jobs/field-path.ts";
import type { FieldPath } from "../../../model/jobs/job-kind.ts";
import type { Diagnostic } from "./diagnostics.ts";
import { type SourceFile, withBracketsIndented } from "./files.ts";

/** What stands for one object in a file. */
export interface Written {
  readonly file: SourceFile;
  readonly value: unknown;
  /** The line of the field, or of the nearest one above it that is written. */
  lineOf(path: FieldPath): number;
}

/** In one document, with its aliases written out. */
const MAX_VALUES = 10_000_000;

/** kubectl reads booleans and whole numbers as YAML 1.1 does, but not its dates or its numbers in base 60. */
const AS_KUBECTL_READS = CORE_SCHEMA.withTags(mergeTag, binaryTag, legacyMapTag, boolYaml11Tag, {
  ...intCoreTag,
  resolve(text: string, isExplicit: boolean, tag: string) {
    if (/^0[0-7]+$/.test(text)) return Number.parseInt(text, 8);
    return intCoreTag.resolve(/^[-+]?[1-9]\d*(_\d+)+$/.test(text) ? text.replaceAll("_", "") : text, isExplicit, tag);
  },
});

/** What pasting brings along, and the parser's own message does not name. */
const CAUSES: readonly (readonly [line: RegExp, cause: string])[] = [
  [/\u00a0/, "The line has a no-break space. Type a plain one."],
  [/^```/, "The line is a Markdown fence. Remove it."],
  [/^\s*\/[/*]/, "A comment starts with #."],
];

/** Where a value is written, or its key if it has one. */
interface Position {
  readonly offset: number;
  readonly children: Map<string, Position>;
  readonly text?: string;
  readonly isList?: boolean;
}

/** One for each document. They follow aliases and merge keys, to where a field is really written. */
function positionsIn(source: string, events: readonly Event[]): Position[] {
  const anchors = new Map<string, Position>();
  const remaining = events.values();
  function readLevel(): Position[] {
    const level: Position[] = [];
    for (let event = remaining.next().value; event && event.type !== EVENT_ID.POP; event = remaining.next().value) {
      if (event.type === EVENT_ID.DOCUMENT) {
        level.push(readLevel()[0] ?? { offset: 0, children: new Map() });
        continue;
      }
      const anchor = source.slice(event.anchorStart, event.anchorEnd);
      const position: Position =
        event.type === EVENT_ID.ALIAS
          ? { children: new Map(), ...anchors.get(anchor), offset: event.anchorStart }
          : event.type === EVENT_ID.SCALAR
            ? { offset: event.valueStart, children: new Map(), text: getScalarValue(source, event) }
            : collectionAt(event.start, event.type === EVENT_ID.SEQUENCE, readLevel());
      if (event.type !== EVENT_ID.ALIAS) anchors.set(anchor, position);
      level.push(position);
    }
    return level;
  }
  return readLevel();
}

/** The `parts` of a mapping are its keys and values by turns. */
function collectionAt(offset: number, isList: boolean, parts: readonly Position[]): Position {
  const children = new Map<string, Position>();
  for (const [at, part] of parts.entries()) {
    const key = at % 2 ? parts[at - 1] : undefined;
    if (isList) children.set(String(at), part);
    else if (key?.text === "<<") {
      for (const merged of part.isList ? part.children.values() : [part])
        for (const [name, field] of merged.children) if (!children.has(name)) children.set(name, field);
    } else if (key) children.set(key.text ?? "", { ...part, offset: key.offset });
  }
  return { offset, children, isList };
}

function offsetOf({ offset, children }: Position, [step, ...rest]: FieldPath): number {
  const child = step === undefined ? undefined : children.get(String(step));
  return child && child.offset >= 0 ? offsetOf(child, rest) : offset;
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

/** Through JSON, as kubectl sends it: that also refuses an alias that contains itself. */
function asJson(document: unknown): unknown {
  let count = 0;
  const counted = (_: string, value: unknown) => {
    if (++count > MAX_VALUES) throw new Error("Its aliases expand to too many values.");
    return value;
  };
  return JSON.parse(JSON.stringify(document ?? null, counted));
}

/** It stops at the first fault in the syntax, since later ones mostly follow from that. */
export function parseFile(file: SourceFile): { objects: Written[]; mistakes: Diagnostic[] } {
  let source = asDocuments(file.text);
  const lineAt = (offset: number) => source.slice(0, Math.max(0, offset)).split("\n").length;
  const objects: Written[] = [];
  let offset = 0;
  try {
    source = withBracketsIndented(source);
    // kubectl passes over tags that are not YAML's own.
    const events = parseEvents(source, {}).map((event) =>
      "tagStart" in event && !source.startsWith("!!", event.tagStart) ? { ...event, tagStart: -1, tagEnd: -1 } : event,
    );
    const documents = constructFromEvents(events, { source, schema: AS_KUBECTL_READS, maxTotalMergeKeys: MAX_VALUES });
    for (const [at, root] of positionsIn(source, events).entries()) {
      offset = root.offset;
      const value = asJson(documents[at]);
      const lineOf = (path: FieldPath) => lineAt(offsetOf(root, path));
      if (value !== null) for (const each of unpack({ file, value, lineOf })) objects.push(each);
    }
    return { objects, mistakes: [] };
  } catch (error) {
    const fault = error instanceof YAMLException ? error : undefined;
    const noticed = fault?.mark ? fault.mark.line + 1 : lineAt(offset);
    const lines = source.split("\n");
    // The parser may notice only a line or two after the cause.
    const [pasted] = [noticed, noticed - 1, noticed - 2].flatMap((line) =>
      CAUSES.flatMap(([pattern, cause]) => (pattern.test(lines[line - 1] ?? "") ? { line, cause } : [])),
    );
    const { line, cause } = pasted ?? { line: noticed, cause: fault?.reason ?? messageOf(error).split("\n")[0] };
    return { objects, mistakes: [{ file: file.name, line, message: `This is not valid YAML: ${cause}` }] };
  }
}
