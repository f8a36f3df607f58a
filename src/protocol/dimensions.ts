import { type Dimensions, isLiteral } from "./match.ts";
import { digitsOf } from "./digits.ts";
import { Invalid, show, showCount } from "./invalid.ts";
import { isDeeperThan } from "./json.ts";
import { LIMITS } from "./limits.ts";
import { type MapRules, readMap, readName } from "./names.ts";

export type { Dimensions };
type DimensionValue = string | number | boolean;
/** Dimensions as a client writes them. */
export type DimensionsInput = Record<string, DimensionValue | readonly DimensionValue[]>;

const COMPARISON = /^([<>]=?)\s*(.*)$/su;
const EXPRESSION = /^[!<>]|\|/;
const BOUND = /^v?(\d+(?:\.\d+)*)$/;

const sortedSet = (values: string[]): string[] =>
  values.length === 1 ? values : [...new Set(values)].sort();

function readLiteral(value: unknown): string {
  if (typeof value === "number" ? !Number.isSafeInteger(value) : digitsOf(value) !== undefined)
    throw new Invalid(
      `is the bare number ${show(value)}, and those lose digits (3.10 turns into 3.1): quote it`,
    );
  if (typeof value === "object")
    throw new Invalid(`must be a string, an integer, a boolean or a list of those, not ${show(value)}`);
  return readName(String(value), LIMITS.dimensionValueChars);
}

function canonicalTerm(term: string, need: string): string {
  if (term === "") throw new Invalid(`has an empty side in ${show(need)}: remove the spare "|"`);
  if (term.startsWith("!")) {
    const excluded = term.slice(1).trim();
    if (excluded === "" || !isLiteral(excluded))
      throw new Invalid(`must have a plain value after "!", as in "!arm64", not ${show(term)}`);
    return `!${excluded}`;
  }
  const [, operator, bound] = COMPARISON.exec(term) ?? [];
  if (bound === undefined) return term;
  const number = BOUND.exec(bound)?.[1];
  if (number === undefined)
    throw new Invalid(`must compare with a dotted number, as in ">=15.2", not ${show(term)}`);
  return `${operator}${number}`;
}

function readNeed(value: unknown): string {
  const need = readLiteral(value);
  if (!EXPRESSION.test(need)) return need;
  return sortedSet(need.split("|").map((term) => canonicalTerm(term.trim(), need))).join("|");
}

function boundedValues<T>(values: T[]): T[] {
  if (values.length === 0) throw new Invalid("is an empty list: give a value or leave the key out");
  if (values.length > LIMITS.dimensionValues)
    throw new Invalid(`has ${showCount(values.length)} values; the limit is ${LIMITS.dimensionValues}`);
  return values;
}

export const readDimensionKey = (key: unknown): string => readName(key, LIMITS.dimensionKeyChars);

function dimensionRules(readOne: (value: unknown) => string): MapRules<string[]> {
  return {
    mostKeys: LIMITS.dimensionKeys,
    readKey: readDimensionKey,
    readValue: (value) => sortedSet(boundedValues(Array.isArray(value) ? value : [value]).map(readOne)),
    merge: (first, second) => boundedValues(sortedSet([...first, ...second])),
  };
}

export const NEED_RULES = dimensionRules(readNeed);

const LONGEST_REMEMBERED = 2048;
/** In characters, with some for each entry: enough for a queue to each of 10,000 bots, twice over. */
const MOST_REMEMBERED = 3_000_000;
const CHARS_AN_ENTRY = 100;

/** A fleet repeats a few spellings endlessly, so each is read once. The results are shared, hence frozen. */
function remembering(rules: MapRules<string[]>): (input: unknown) => Dimensions {
  let known = new Map<string, Dimensions>();
  let chars = 0;
  return (input) => {
    const spelling = isDeeperThan(input, 2) ? undefined : JSON.stringify(input);
    if (spelling === undefined || spelling.length > LONGEST_REMEMBERED) return readMap(input, rules);
    let dimensions = known.get(spelling);
    if (dimensions === undefined) {
      dimensions = Object.freeze(readMap(input, rules));
      chars += spelling.length + CHARS_AN_ENTRY;
      if (chars > MOST_REMEMBERED) [known, chars] = [new Map(), 0];
      known.set(spelling, dimensions);
    }
    return dimensions;
  };
}

/** What a task needs, in canonical form. Values may be expressions. */
export const readNeeds = remembering(NEED_RULES);

/** What a bot has, in canonical form. Values are literal. */
export const readBotDimensions = remembering(dimensionRules(readLiteral));
