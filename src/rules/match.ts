/** Dimensions in canonical form: each key with its list of values. A task's values may be expressions. */
export type Dimensions = Record<string, string[]>;

const ZERO = 48;
const DOT = 46;
const SUFFIX_SIGNS = "-+_~";

/**
 * The parts of the number that a value compares as: 15.10, v20.11.0 or the start of 6.1.0-18-amd64.
 * Other text may follow only a third part, as in 3.13.0rc1, so that 512mb, 1.5tb and 3fa9c1 are no numbers.
 */
export function dottedNumber(text: string): number[] | undefined {
  const parts: number[] = [];
  let part: number | undefined;
  let at = text.charAt(0) === "v" ? 1 : 0;
  for (; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code >= ZERO && code <= ZERO + 9) part = (part ?? 0) * 10 + code - ZERO;
    else if (code === DOT && part !== undefined) {
      parts.push(part);
      part = undefined;
    } else break;
  }
  if (part !== undefined) parts.push(part);
  if (parts.length >= 3) return parts;
  return part !== undefined && (at === text.length || SUFFIX_SIGNS.includes(text.charAt(at)))
    ? parts
    : undefined;
}

function compareDotted(left: number[], right: number[]): number {
  for (let at = 0; at < Math.max(left.length, right.length); at++) {
    const difference = (left[at] ?? 0) - (right[at] ?? 0);
    if (difference !== 0) return difference;
  }
  return 0;
}

function someCompares(term: string, values: string[]): boolean {
  const orEqual = term.charAt(1) === "=";
  const direction = term.charAt(0) === ">" ? 1 : -1;
  const bound = dottedNumber(term.substring(orEqual ? 2 : 1));
  if (bound === undefined) return false;
  for (const value of values) {
    const number = dottedNumber(value);
    if (number !== undefined) {
      const difference = compareDotted(number, bound) * direction;
      if (difference > 0 || (orEqual && difference === 0)) return true;
    }
  }
  return false;
}

/** Whether one side of an expression names a value, rather than comparing, excluding or accepting any. */
export function isLiteral(term: string): boolean {
  const first = term.charAt(0);
  return term !== "*" && first !== "!" && first !== ">" && first !== "<";
}

function termHolds(term: string, values: string[]): boolean {
  if (isLiteral(term)) return values.includes(term);
  if (term === "*") return values.length > 0;
  if (term.charAt(0) === "!") return !values.includes(term.substring(1));
  return someCompares(term, values);
}

/** Whether a bot with these values for a key meets one of a task's values for it. */
export function meetsNeed(need: string, values: string[] | undefined): boolean {
  if (!need.includes("|")) return termHolds(need, values ?? []);
  return need.split("|").some((term) => termHolds(term, values ?? []));
}

/** Whether a bot meets every need. Its name is its `id`, kept apart so that bots can share `has`. */
export function matches(needs: Dimensions, has: Dimensions, name: string): boolean {
  for (const key in needs) {
    const values = key === "id" ? [name] : has[key];
    for (const need of needs[key]!) if (!meetsNeed(need, values)) return false;
  }
  return true;
}
