import { paint, printable, type Style } from "./text.ts";

export interface Column<Row> {
  readonly title: string;
  /** Nothing is shown as a dash, so that every line has as many fields. */
  readonly cell: (row: Row) => string | number | undefined;
  readonly style?: (row: Row) => Style | undefined;
}

export interface TableOptions {
  readonly headers?: boolean | undefined;
  readonly indent?: string | undefined;
}

const GAP = "   ";

/** Aligned columns, as kubectl prints them. Cells are escaped here. */
export function table<Row>(
  columns: readonly Column<Row>[],
  rows: readonly Row[],
  { headers = true, indent = "" }: TableOptions = {},
): string {
  const lines = rows.map((row) =>
    columns.map(({ cell, style }) => ({ text: printable(String(cell(row) ?? "")) || "-", style: style?.(row) })),
  );
  if (headers) lines.unshift(columns.map(({ title }) => ({ text: title, style: "bold" })));
  const widths = columns.map((_, at) => lines.reduce((most, line) => Math.max(most, line[at]?.text.length ?? 0), 0));
  const padding = (text: string, at: number) =>
    at === columns.length - 1 ? "" : " ".repeat((widths[at] ?? 0) - text.length);
  return lines
    .map((line) => indent + line.map(({ text, style }, at) => paint(style, text) + padding(text, at)).join(GAP))
    .join("\n");
}

/** For a `section`: indented, and nothing at all without rows. */
export const inset = <Row>(columns: readonly Column<Row>[], rows: readonly Row[]): string =>
  rows.length ? table(columns, rows, { indent: "  " }) : "";
