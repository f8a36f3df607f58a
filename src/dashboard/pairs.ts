import type { Dimensions } from "../protocol/index.ts";
import { emptyMap } from "../protocol/names.ts";

const QUOTED = /"(?:[^"\\]|\\.)*"/.source;
/** A colon is part of the key when another sign follows, as in `ci:stage=build`. */
const KEY = /[\w./-]+(?::[\w./-]+)+(?=\s*(?:!?=|[<>]))|[^\s,=<>!:"]+/.source;
const SIGN = /!=|[<>]=?|[=:]\s*(?:[<>]=?|!)?/.source;
/** Spaces may surround each `|`. */
const VALUE = /(?:\s*\|\s*|[^\s,])+/.source;
const PAIR_OR_STRAY_WORD = new RegExp(
  `(${QUOTED}|${KEY})\\s*(${SIGN})\\s*(${QUOTED}|${VALUE})|[^\\s,]+`,
  "gs",
);

const COMPARISON = /^[<>]=?[\d.]+$/;
const PLAIN = /^[\w./*@+-]+$/;

const unquoted = (text: string): string =>
  /^".*"$/s.test(text) ? text.slice(1, -1).replace(/\\(.)/gs, "$1") : text;
const quoted = (text: string): string => (PLAIN.test(text) ? text : `"${text.replace(/["\\]/g, "\\$&")}"`);

const notPair = (text: string): Error => new Error(`Write "${text}" as key=value, such as os=linux.`);

/** Reads `os=linux cores>=8, arch != arm64 xcode="15 beta"`, and any words between. A repeated key gathers its values. */
export function readFilter(text: string): { pairs: Dimensions; words: string[] } {
  const pairs = emptyMap<string[]>();
  const words: string[] = [];
  for (const [whole, key, sign, value] of text.matchAll(PAIR_OR_STRAY_WORD)) {
    if (key === undefined && /[=<>!"]/.test(whole)) throw notPair(whole);
    if (key === undefined) words.push(whole);
    else
      (pairs[unquoted(key)] ??= []).push(sign!.replace(/^[=:]\s*/, "").replace("!=", "!") + unquoted(value!));
  }
  return { pairs, words };
}

export function readPairs(text: string): Dimensions {
  const { pairs, words } = readFilter(text);
  if (words[0]) throw notPair(words[0]);
  return pairs;
}

/** Each pair as it is typed: `os=linux`, `cores>=8`. */
export const pairTexts = (
  pairs: Dimensions | Record<string, string>,
  quote = (text: string): string => text,
): string[] =>
  Object.entries<string | string[]>(pairs).flatMap(([key, values]) =>
    [values].flat().map((value) => quote(key) + (COMPARISON.test(value) ? value : `=${quote(value)}`)),
  );

/** The text that `readPairs` reads back as the same pairs. */
export const writePairs = (pairs: Dimensions | Record<string, string>): string =>
  pairTexts(pairs, quoted).join(" ");
