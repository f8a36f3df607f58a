import { JSONParse } from "json-with-bigint";
import { markDigits, parseMarked, unmark } from "../protocol/digits.ts";

const LONG_INTEGER = /(?:^|[\s:,[-])\d{16}/;

/** For a parsed object or list, the same with its numbers as they were written. */
const twins = new WeakMap<object, unknown>();

function pairUp(value: unknown, twin: unknown): void {
  if (typeof value !== "object" || value === null || twin === undefined) return;
  twins.set(value, twin);
  for (const [key, part] of Object.entries(value)) pairUp(part, (twin as Record<string, unknown>)[key]);
}

/** An integer too large for a number is read as a bigint. Text that has none is spared the slow parser. */
export function parseJson<T>(text: string): T {
  const value = (LONG_INTEGER.test(text) ? JSONParse(text) : JSON.parse(text)) as T;
  pairUp(value, parseMarked(text));
  return value;
}

/** An object or list from `parseJson`, with a number such as 3.10 marked so that it keeps its digits. */
export const asWritten = (value: unknown): unknown => twins.get(value as object) ?? value;

/** Not the library's own writer, which mistakes `a"12n` for a bigint. */
const markBigint = (_key: string, value: unknown): unknown =>
  typeof value === "bigint" ? markDigits(String(value)) : value;

export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return unmark(JSON.stringify(value ?? null, undefined, indent));
  } catch {
    // A replacer is slow, so it waits until a bigint has been refused.
    return unmark(JSON.stringify(value, markBigint, indent));
  }
}
