import { styleText } from "node:util";

export type Style = "bold" | "dim" | "green" | "yellow" | "red" | "cyan";

/** Control characters, line and paragraph separators, and the marks that reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
const NAMED: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

const spelt = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** One line that cannot move the cursor or recolour the terminal. All text from a cluster or a file goes through it. */
export const printable = (text: string): string => text.replace(UNPRINTABLE, (each) => NAMED[each] ?? spelt(each));

/** As `printable`, but keeps line breaks and tabs. What it writes is also an escape in a JSON string. */
export const printableLines = (text: string): string =>
  text.replace(UNPRINTABLE, (each) => (each === "\n" || each === "\t" ? each : spelt(each)));

/** Plain unless standard output is a terminal. Heeds NO_COLOR and FORCE_COLOR. */
export const paint = (style: Style | undefined, text: string): string =>
  style && text ? styleText(style, text, { stream: process.stdout }) : text;

/** On standard error, so that it never ends up in piped output. */
export function warn(message: string): void {
  console.error(`berth: ${printable(message)}`);
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** A heading over indented lines, which must be printable already. Nothing if there are none. */
export const section = (title: string, body: string): string => body && `${paint("bold", title)}\n${body}`;

export const bullets = (lines: readonly string[]): string => lines.map((line) => `  - ${printable(line)}`).join("\n");

export const paragraphs = (...parts: readonly string[]): string => parts.filter(Boolean).join("\n\n");
