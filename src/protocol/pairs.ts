// A tag or a dimension as one text, such as `branch:main`. The key ends at the first sign, so a key that
// holds one goes in double quotes: `"ci:stage":build`.
import { LIMITS } from "./limits.ts";

const QUOTED_KEY = new RegExp(
  String.raw`^\s*"((?:[^"\\\p{Cc}]|\\["\\]){1,${LIMITS.tagKeyChars}})"\s*[:=]`,
  "u",
);
/** Around any other key, quotes are part of the key. */
const NEEDS_QUOTES = /^"|[:=]/;

/** The key and the value, if the text has the sign. */
export function splitPair(text: string, sign: ":" | "="): [key: string, value: string] | undefined {
  const quoted = QUOTED_KEY.exec(text);
  const key = quoted?.[1]!.replace(/\\(.)/g, "$1");
  if (key && NEEDS_QUOTES.test(key)) return [key, text.slice(quoted![0].length)];
  const at = text.indexOf(sign);
  return at < 0 ? undefined : [text.slice(0, at), text.slice(at + 1)];
}

/** As a query string has it. */
export function joinPair(typedKey: string, value: string): string {
  const key = typedKey.trim().normalize();
  return NEEDS_QUOTES.test(key) ? `"${key.replace(/["\\]/g, "\\$&")}":${value}` : `${key}:${value}`;
}
