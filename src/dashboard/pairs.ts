import type { Dimensions } from "../protocol/index.ts";
import { emptyMap } from "../protocol/names.ts";

/** A key, a sign and a value; spaces may surround the sign and each `|`. Or else a stray word. */
const PAIR =
  /("[^"]*"|[^\s,=<>!:"]+)\s*(!=|[<>]=?|[=:]\s*(?:[<>]=?|!)?)\s*("[^"]*"|(?:\s*\|\s*|[^\s,])+)|[^\s,]+/g;

const unquoted = (text: string): string => text.replace(/^"(.*)"$/s, "$1");

/** Reads `os=linux cores>=8, arch != arm64 xcode="15 beta"`. A repeated key gathers its values. */
export function readPairs(text: string): Dimensions {
  const pairs = emptyMap<string[]>();
  for (const [whole, key, sign, value] of text.matchAll(PAIR)) {
    if (key === undefined) throw new Error(`Write "${whole}" as key=value, such as os=linux.`);
    const operator = sign!.replace(/^[=:]\s*/, "").replace("!=", "!");
    (pairs[unquoted(key)] ??= []).push(operator + unquoted(value!));
  }
  return pairs;
}

/** The text that `readPairs` reads back as the same pairs. */
export function writePairs(pairs: Dimensions | Record<string, string>): string {
  const quoted = (text: string, special: RegExp): string =>
    special.test(text) || !text ? `"${text}"` : text;
  return Object.entries<string | string[]>(pairs)
    .flatMap(([key, values]) =>
      [values]
        .flat()
        .map(
          (value) =>
            `${quoted(key, /[\s,=<>!:]/)}${/^[<>][^\s,]+$/.test(value) ? "" : "="}${quoted(value, /[\s,]/)}`,
        ),
    )
    .join(" ");
}
