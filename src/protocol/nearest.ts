import { distance } from "fastest-levenshtein";

const letters = (word: string): string => [...word].sort().join("");

/** Two letters that changed places are one slip of the fingers, not two. */
function slips(word: string, other: string): number {
  const edits = distance(word, other);
  return edits === 2 && letters(word) === letters(other) ? 1 : edits;
}

/** Up to `most` of `known` that `typed` may be a misspelling of, closest first. Never `typed` itself. */
export function nearest(typed: string, known: Iterable<string>, most = 3): string[] {
  const word = typed.toLowerCase();
  const tolerance = word.length < 2 ? 0 : word.length < 7 ? 1 : word.length < 16 ? 2 : 3;
  const close: { name: string; edits: number }[] = [];
  for (const name of new Set(known)) {
    if (name === typed) continue;
    const other = name.toLowerCase();
    const sharesStart =
      Math.min(word.length, other.length) >= 3 && (other.startsWith(word) || word.startsWith(other));
    const lengthGap = Math.abs(word.length - other.length);
    if (!sharesStart && lengthGap > tolerance) continue;
    const edits = sharesStart ? lengthGap : slips(word, other);
    if (sharesStart || edits <= tolerance) close.push({ name, edits });
  }
  close.sort((left, right) => left.edits - right.edits || (left.name < right.name ? -1 : 1));
  return close.slice(0, most).map(({ name }) => name);
}
