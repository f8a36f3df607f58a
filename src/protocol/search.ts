import { normalizeName } from "./names.ts";

/** Whether a name, or a dimension written as `key=value`, holds a word. */
export type WordTest = (text: string) => boolean;

/** A test for each word of a search, however it was typed: `mac OS = linux, gpu:t4`. */
export function searchWords(typed = ""): WordTest[] {
  const words = normalizeName(typed)
    .split("=")
    .map((side) => side.trim())
    .join("=")
    .split(/[\s,]+/);
  return [...new Set(words)].filter(Boolean).map((word) => {
    const asPair = word.replace(":", "=");
    return (text) => text.includes(word) || text.includes(asPair);
  });
}
