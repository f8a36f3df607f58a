import { styleText } from "node:util";
import widthOf from "string-width";
import { LIMITS } from "../../protocol/limits.ts";
import { isTerminal, print, printable } from "./terminal.ts";

type Cell = string | number | null | undefined;

const WIDEST_COLUMN = 48;
const COLOURS: Record<string, Parameters<typeof styleText>[0]> = {
  succeeded: "green",
  idle: "green",
  running: "cyan",
  busy: "cyan",
  draining: "yellow",
  canceled: "yellow",
  failed: "red",
  expired: "red",
  offline: "red",
};

const isColourful = (): boolean => isTerminal(process.stdout) && !process.env.NO_COLOR;

const cellText = (cell: Cell): string => printable(String(cell ?? "")) || "-";

const graphemes = new Intl.Segmenter();

function shorten(text: string): string {
  if (text.length <= LIMITS.textChars && widthOf(text) <= WIDEST_COLUMN) return text;
  let kept = "";
  for (const { segment } of graphemes.segment(text.slice(0, LIMITS.textChars))) {
    if (widthOf(kept + segment) >= WIDEST_COLUMN) break;
    kept += segment;
  }
  return `${kept}…`;
}

function align(rows: string[][]): string[][] {
  const widths = rows[0]!
    .slice(0, -1)
    .map((_, column) => rows.reduce((most, row) => Math.max(most, widthOf(row[column]!)), 0));
  return rows.map((row) =>
    row.map((text, column) =>
      column === row.length - 1 ? text : text + " ".repeat(widths[column]! - widthOf(text)),
    ),
  );
}

function colourState(text: string): string {
  const colour = COLOURS[/^\w*/.exec(text)![0]];
  return colour ? styleText(colour, text) : text;
}

/** A row for each item. The first and the last column are never cut short, so an id can be copied. */
export function printTable<Item>(items: Item[], columns: Record<string, (item: Item) => Cell>): void {
  const titles = Object.keys(columns);
  const rows = items.map((item) =>
    Object.values(columns).map((cell, column) => {
      const text = cellText(cell(item));
      return column === 0 || column === titles.length - 1 ? text : shorten(text);
    }),
  );
  const [head, ...body] = align([titles, ...rows]);
  const colourful = isColourful();
  const coloured = colourful ? titles.indexOf("STATE") : -1;
  const lineOf = (row: string[]): string =>
    row.map((text, column) => (column === coloured ? colourState(text) : text)).join("  ");
  print([colourful ? styleText("bold", head!.join("  ")) : head!.join("  "), ...body.map(lineOf)].join("\n"));
}

/** A line for each field that has a value. */
export function printFields(fields: Record<string, Cell>): void {
  const rows = Object.entries(fields).filter(([, value]) => (value ?? "") !== "");
  for (const row of align(rows.map((row) => row.map(cellText)))) print(row.join("  "));
}
