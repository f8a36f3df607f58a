import { z } from "zod";
import { fields, poolName, readBy, reading, readTags, type Tags, wholeNumber, withPool } from "./fields.ts";
import { Invalid, show } from "./invalid.ts";
import { LIMITS } from "./limits.ts";
import { emptyMap, readLabel } from "./names.ts";
import { splitPair } from "./pairs.ts";

/** Has the types of the schema inside, since a client writes a query from typed values. */
type Param<S extends z.ZodType> = z.ZodReadonly<S>;

/** A query parameter that is given once. Left empty, it is not given. */
export function param<S extends z.ZodType>(
  schema: S,
  convert = (text: string): unknown => text || undefined,
): Param<S> {
  const read = (input: unknown): unknown => {
    if (Array.isArray(input)) throw new Invalid("is given more than once: keep one");
    return typeof input === "string" ? convert(input.trim()) : input;
  };
  return z.preprocess(reading(read), schema) as unknown as Param<S>;
}

const DECIMAL = /^-?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
export const asNumber = (text: string): unknown => (DECIMAL.test(text) ? Number(text) : text || undefined);

const FLAGS = new Map([
  ["", true],
  ["true", true],
  ["1", true],
  ["false", false],
  ["0", false],
]);
export const asFlag = (text: string): unknown => FLAGS.get(text.toLowerCase()) ?? text;

/** A query parameter that may be repeated; `read` gets its values that are not empty. */
export function repeated<Out>(
  read: (values: string[]) => Out,
): z.ZodOptional<z.ZodType<Out | undefined, string | string[]>> {
  const readGiven = (input: string | string[]): Out | undefined => {
    const values = [input].flat().filter((value) => value.trim() !== "");
    return values.length > 0 ? read(values) : undefined;
  };
  const schema = z.transform(reading(readGiven)).meta({ type: "array", items: { type: "string" } });
  return schema.optional();
}

/** Groups `key:value` texts by key. */
export function readPairs(texts: string[]): Record<string, string[]> {
  const pairs = emptyMap<string[]>();
  for (const text of texts) {
    const pair = splitPair(text, ":");
    if (!pair) throw new Invalid(`must have the form key:value, not ${show(text)}`);
    (pairs[pair[0]] ??= []).push(pair[1]);
  }
  return pairs;
}

function readTagPairs(texts: string[]): Tags {
  const tags = emptyMap<string>();
  for (const [key, values] of Object.entries(readPairs(texts))) {
    if (new Set(values).size > 1)
      throw new Invalid(`gives ${show(key)} two values, and a task has one: keep one`);
    tags[key] = values[0]!;
  }
  return readTags(tags);
}

export const query = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> =>
  fields(shape, "parameter");

export const poolParam = param(poolName.optional()).describe(
  "The pool; `default` unless an id in the query names one.",
);
export const tagParam = repeated(readTagPairs).describe(
  '`key:value`, or `"key":value` if the key has a colon. Repeat it to ask for several tags at once.',
);
const cursor = readBy((input) => readLabel(input, 8 * LIMITS.textChars), { type: "string" });
export const pageParams = {
  limit: param(wholeNumber(1, LIMITS.pageItems).default(100), asNumber).describe("Most items in the page."),
  cursor: param(cursor.optional()).describe("The `nextCursor` of the page before."),
};

/** Renames the repeated `tag` parameter to the map that it makes. */
export function withTags<T extends { tag?: Tags }>({ tag, ...rest }: T): Omit<T, "tag"> & { tags?: Tags } {
  return { ...rest, tags: tag };
}

export const NoQuery = query({});
export const NoFields = fields({});
export const PoolQuery = query({ pool: poolParam }).transform(reading(withPool));
export const PageQuery = query(pageParams);
export type PageQuery = z.output<typeof PageQuery>;
export type PageQueryInput = z.input<typeof PageQuery>;
