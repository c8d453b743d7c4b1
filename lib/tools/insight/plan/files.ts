import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { EVENT_ID, parseEvents, SCALAR_STYLE } from "js-yaml";

export interface SourceFile {
  readonly name: string;
  readonly text: string;
  /** It was found in a folder, so it need not be a manifest. */
  readonly found?: boolean | undefined;
  /** The worker whose Nodes and Pods it holds. */
  readonly cluster?: string | undefined;
}

const MANIFEST = /\.(ya?ml|json)$/i;
const UTF_16 = new Map([
  ["fffe", "utf-16le"],
  ["feff", "utf-16be"],
]);
const BLOCKS: readonly number[] = [SCALAR_STYLE.LITERAL_BLOCK, SCALAR_STYLE.FOLDED_BLOCK];
const inNumberOrder = new Intl.Collator("en", { numeric: true }).compare;

/** Windows PowerShell redirects to UTF-16 with a byte order mark. The decoder drops the mark. */
export const decode = (bytes: Buffer): string => new TextDecoder(UTF_16.get(bytes.toString("hex", 0, 2))).decode(bytes);

/** kubectl takes a closing bracket right under its key, where YAML wants it further in. Text and line numbers stay. */
export function withBracketsIndented(text: string): string {
  const indented = text.replace(/^(?= *[\]}])/gm, " ");
  if (indented === text) return text;
  let [result, from] = ["", 0];
  for (const event of parseEvents(indented, {})) {
    if (event.type !== EVENT_ID.SCALAR || !BLOCKS.includes(event.style)) continue;
    const block = indented.slice(event.valueStart, event.valueEnd);
    result += indented.slice(from, event.valueStart) + block.replace(/^ (?= *[\]}])/gm, "");
    from = event.valueEnd;
  }
  return result + indented.slice(from);
}

/** A link to a file is followed. One to a folder is not, since it may lead back. */
async function filesIn(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  const files: string[] = [];
  for (const entry of entries.sort((a, b) => inNumberOrder(a.name, b.name))) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    if (entry.isDirectory()) files.push(...(await filesIn(join(folder, entry.name))));
    else if (MANIFEST.test(entry.name)) files.push(join(folder, entry.name));
  }
  return files;
}

/** A file, a folder with all below it, or `-` for standard input. */
export async function readSources(path: string): Promise<SourceFile[]> {
  if (path === "-") return [{ name: "(standard input)", text: decode(await buffer(process.stdin)) }];
  const found = await stat(path).then(
    (stats) => stats.isDirectory(),
    (error: NodeJS.ErrnoException) => {
      throw error.code === "ENOENT" ? new Error(`${path} does not exist.`) : error;
    },
  );
  const names = found ? await filesIn(path) : [path];
  if (!names.length) throw new Error(`The folder ${path} has no .yaml, .yml or .json file.`);
  const files: SourceFile[] = [];
  for (const name of names) files.push({ name, text: decode(await readFile(name)), found });
  return files;
}
