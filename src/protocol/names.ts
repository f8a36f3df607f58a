import { Invalid, show, showCount, within } from "./invalid.ts";
import { LIMITS } from "./limits.ts";

const PLAIN_NAME = /^[!-@[-~]+$/;
const CONTROL = /\p{Cc}/u;
const LONE_SURROGATE = /\p{Cs}/u;
const POOL_NAME = /^[a-z0-9._-]{1,64}$/;
const ONLY_DOTS = /^\.+$/;

/** Text whose letter case matters: trimmed, in one Unicode form. */
export const normalizeText = (text: string): string => text.trim().normalize();

/** A name that is the same however it was typed: trimmed, lower-cased, in one Unicode form. */
export const normalizeName = (text: string): string =>
  PLAIN_NAME.test(text) ? text : normalizeText(text).toLowerCase().normalize();

/** One of the API's own words, such as a state, as the API spells it. */
export function normalizeWord(text: string): string {
  const word = text.trim().toLowerCase();
  return word === "cancelled" ? "canceled" : word;
}

function readString(value: unknown): string {
  if (typeof value !== "string") {
    const fix = typeof value === "object" ? "" : ": quote it";
    throw new Invalid(`must be a string, not ${show(value)}${fix}`);
  }
  if (LONE_SURROGATE.test(value))
    throw new Invalid(`is ill-formed Unicode (${show(value)}): send valid text`);
  return value;
}

function fitting(text: string, mostChars: number): string {
  if (text.length > mostChars && (text.length > 2 * mostChars || [...text].length > mostChars))
    throw new Invalid(`is over the limit of ${showCount(mostChars)} characters: shorten ${show(text)}`);
  return text;
}

function oneLine(text: string, mostChars: number): string {
  if (text === "") throw new Invalid("must not be empty");
  if (CONTROL.test(text)) throw new Invalid(`holds a control character: remove it from ${show(text)}`);
  return fitting(text, mostChars);
}

/** Free text, which may be empty or have several lines. */
export const readText = (value: unknown): string =>
  fitting(normalizeText(readString(value)), LIMITS.textChars);

/** One line that keeps its letter case. */
export const readLabel = (value: unknown, mostChars: number = LIMITS.nameChars): string =>
  oneLine(normalizeText(readString(value)), mostChars);

/** One line in which letter case does not matter. */
export const readName = (value: unknown, mostChars: number = LIMITS.nameChars): string =>
  oneLine(normalizeName(readString(value)), mostChars);

/** URL parsers fold `.` and `..` away, so nothing of such a name could be reached by its route. */
function addressable(name: string): string {
  if (ONLY_DOTS.test(name)) throw new Invalid(`must be more than dots, not ${show(name)}`);
  return name;
}

export const readBotName = (value: unknown): string => addressable(readName(value));

export function readPoolName(value: unknown): string {
  const name = normalizeName(readString(value));
  if (!POOL_NAME.test(name))
    throw new Invalid(`must be 1 to 64 letters, digits, ".", "_" or "-", not ${show(value)}`);
  return addressable(name);
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Without a prototype, so that keys such as `constructor` and `__proto__` are plain data. */
export const emptyMap = <T>(): Record<string, T> => Object.create(null) as Record<string, T>;

export interface MapRules<T> {
  mostKeys: number;
  readKey(key: string): string;
  readValue(value: unknown): T;
  /** Joins the values of two spellings of one key. Without it, they must agree. */
  merge?(first: T, second: T): T;
}

/** Reads an object whose keys the user chooses. The keys come out normalised and sorted. */
export function readMap<T>(input: unknown, rules: MapRules<T>): Record<string, T> {
  if (!isRecord(input)) throw new Invalid(`must be an object, not ${show(input)}`);
  const typedKeys = Object.keys(input);
  if (typedKeys.length > rules.mostKeys)
    throw new Invalid(`has ${showCount(typedKeys.length)} keys; the limit is ${showCount(rules.mostKeys)}`);
  const entries = new Map<string, T>();
  for (const typed of typedKeys) {
    within(typed, () => {
      const key = readKey(typed, rules);
      const value = rules.readValue(input[typed]);
      const earlier = entries.get(key);
      if (earlier === undefined || earlier === value) entries.set(key, value);
      else if (rules.merge) entries.set(key, rules.merge(earlier, value));
      else throw new Invalid(`is a second spelling of the key ${show(key)}: keep one`);
    });
  }
  const map = emptyMap<T>();
  for (const key of [...entries.keys()].sort()) map[key] = entries.get(key)!;
  return map;
}

function readKey<T>(typed: string, rules: MapRules<T>): string {
  try {
    return rules.readKey(typed);
  } catch (error) {
    throw error instanceof Invalid ? new Invalid(`is a key that ${error.message}`) : error;
  }
}
