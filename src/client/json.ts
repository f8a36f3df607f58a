import { JSONParse } from "json-with-bigint";
import { randomId } from "./random-id.ts";

const LONG_INTEGER = /(?:^|[\s:,[-])\d{16}/;

/** An integer too large for a number is read as a bigint. Text that has none is spared the slow parser. */
export const parseJson = <T>(text: string): T =>
  (LONG_INTEGER.test(text) ? JSONParse(text) : JSON.parse(text)) as T;

/** Random, so that no text can pass for a bigint. The library's own writer mistakes `a"12n` for one. */
const MARK = randomId();
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");

const markBigint = (_key: string, value: unknown): unknown =>
  typeof value === "bigint" ? MARK + value : value;

export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value ?? null, undefined, indent);
  } catch {
    // A replacer is slow, so it waits until a bigint has been refused.
    return JSON.stringify(value, markBigint, indent).replace(MARKED, "$1");
  }
}
