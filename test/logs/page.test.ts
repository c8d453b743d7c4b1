import { expect, test } from "vitest";
import { cutPage, MAX_LINE, PAGE_CHARACTERS } from "../../lib/controllers/logs/answer.ts";

const at = (fraction) => `2030-01-01T00:00:00.${fraction}Z`;
const [FIRST, SECOND, THIRD] = ["100000000", "200000000", "300000000"].map(at);
const after = (time, count = 1) => ({ time, count });

test.each([
  { title: "an empty log gives an empty page", chunks: [], text: "" },
  { title: "timestamps are taken off", chunks: [`${FIRST} a\n${SECOND} b\n`], text: "a\nb\n", next: after(SECOND) },
  {
    title: "timestamps stay on request",
    chunks: [`${FIRST} a\n`],
    timestamps: true,
    text: `${FIRST} a\n`,
    next: after(FIRST),
  },
  { title: "a line may span chunks", chunks: ["2030", `${FIRST.slice(4)} a`, "b\n"], text: "ab\n", next: after(FIRST) },
  { title: "half a line waits", chunks: [`${FIRST} a\n${SECOND} b`], text: "a\n", next: after(FIRST) },
  {
    title: "half a line is given once the log has ended",
    chunks: [`${FIRST} a\n${SECOND} b`],
    hasEnded: true,
    text: "a\nb\n",
    next: after(SECOND),
  },
  {
    title: "a line without a timestamp is kept whole, and moves no cursor",
    chunks: [`${FIRST} a\nunable to retrieve logs\n`],
    text: "a\nunable to retrieve logs\n",
    next: after(FIRST),
  },
  {
    title: "what the last page held is passed over",
    chunks: [`${FIRST} a\n${SECOND} b\n${THIRD} c\n`],
    cursor: after(SECOND),
    text: "c\n",
    next: after(THIRD),
  },
  {
    title: "lines with one timestamp are told apart by their count",
    chunks: [`${FIRST} a\n${FIRST} b\n${FIRST} c\n`],
    cursor: after(FIRST, 2),
    text: "c\n",
    next: after(FIRST, 3),
  },
  {
    title: "lines within one millisecond are told apart",
    chunks: [`${at("100000001")} a\n${at("100000002")} b\n${at("100000003")} c\n`],
    cursor: after(at("100000002")),
    text: "c\n",
    next: after(at("100000003")),
  },
  {
    title: "a log that has lost the cursor's line goes on after it",
    chunks: [`${THIRD} c\n`],
    cursor: after(SECOND),
    text: "c\n",
    next: after(THIRD),
  },
  {
    title: "nothing new keeps the cursor",
    chunks: [`${FIRST} a\n`],
    cursor: after(FIRST),
    text: "",
    next: after(FIRST),
  },
])("$title", async ({ chunks, cursor, timestamps, hasEnded = false, text, next }) => {
  expect(await cutPage(chunks, { cursor, timestamps }, hasEnded)).toEqual({ text, cursor: next, isFull: false });
});

test("an endless line is cut, and the next one is whole", async () => {
  const chunks = [`${FIRST} `, ...Array(3).fill("x".repeat(MAX_LINE)), `\n${SECOND} b\n`];
  const { text } = await cutPage(chunks, {}, true);
  expect(text.split("\n").map(({ length }) => length)).toEqual([MAX_LINE - `${FIRST} `.length, 1, 0]);
});

test("full pages join up with no line lost or repeated", async () => {
  const lines = [..."abcde"].map((letter) => `${letter.repeat(PAGE_CHARACTERS / 2)}\n`);
  const log = lines.map((line) => `${FIRST} ${line}`);
  const pages = [];
  for (let turn = 0; turn < 3; turn++) pages.push(await cutPage(log, { cursor: pages.at(-1)?.cursor }, true));
  expect(pages.map(({ text, isFull }) => [text.match(/^./gm).join(""), isFull])).toEqual([
    ["ab", true],
    ["cd", true],
    ["e", false],
  ]);
});
