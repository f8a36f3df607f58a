import { z } from "zod";
import { type Dimensions, type DimensionsInput, readBotDimensions, readNeeds } from "./dimensions.ts";
import { DURATION_FORMS, parseDuration } from "./duration.ts";
import { parseQueueId, parseTaskId, type Ref } from "./ids.ts";
import { Invalid, show, showCount } from "./invalid.ts";
import { type JsonText, readOpaque } from "./json.ts";
import { DEFAULT_POOL, LIMITS } from "./limits.ts";
import { normalizeWord, readBotName, readLabel, readMap, readName, readPoolName, readText } from "./names.ts";
import { nearest } from "./nearest.ts";

/** Adapts a reader, which throws Invalid, to a zod transform. */
export function reading<In, Out>(read: (input: In) => Out): (input: In, context: z.core.ParsePayload) => Out {
  return (input, context) => {
    try {
      return read(input);
    } catch (error) {
      if (!(error instanceof Invalid)) throw error;
      const { message, path, tooLarge } = error;
      // Parsing goes on past a missing field, to find a misspelling of it.
      const isMissing = input === undefined;
      context.issues.push({
        code: "custom",
        input,
        message,
        path: [...path],
        params: { tooLarge },
        continue: isMissing,
      });
      return z.NEVER;
    }
  };
}

/** A field that one function checks and normalises. `published` is its JSON Schema. */
export function readBy<Out, In = Out>(
  read: (input: unknown) => Out,
  published: z.GlobalMeta,
): z.ZodType<Out, In> {
  const readGiven = (input: unknown): Out => {
    if (input === undefined) throw new Invalid("is required");
    return read(input);
  };
  return z.transform(reading(readGiven)).meta(published) as z.ZodType<Out, In>;
}

function unknownName(typed: string, known: string[], noun: string): string {
  const [close] = nearest(typed, known, 1);
  const fix = close ? `did you mean "${close}"?` : `it takes ${known.join(", ") || "none"}`;
  return `has the unknown ${noun} ${show(typed)}: ${fix}`;
}

/** An object that refuses an unknown field and suggests the nearest known one. */
export function fields<Shape extends z.ZodRawShape>(
  shape: Shape,
  noun = "field",
): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys" ? unknownName(issue.keys[0]!, Object.keys(shape), noun) : undefined,
  });
}

/** A list whose length is checked before its items, so that a huge one is refused at once. */
export function listOf<S extends z.ZodType>(
  item: S,
  most: number,
  least = 0,
): z.ZodType<z.output<S>[], z.input<S>[]> {
  const bounded = reading((input: unknown) => {
    if (input === undefined) throw new Invalid("is required");
    if (Array.isArray(input) && input.length > most)
      throw new Invalid(`has ${showCount(input.length)} items; the limit is ${showCount(most)}`);
    return input;
  });
  const list = least > 0 ? z.array(item).min(least) : z.array(item);
  return z.preprocess(bounded, list).meta({ maxItems: most }) as z.ZodType<z.output<S>[], z.input<S>[]>;
}

/** One of some words, typed in any letter case. */
export function oneOf<const Word extends string>(words: readonly Word[]): z.ZodType<Word, Word> {
  const bySpelling = new Map<unknown, Word>(words.map((word) => [word.toLowerCase(), word]));
  const read = (input: unknown): Word => {
    const word = bySpelling.get(typeof input === "string" ? normalizeWord(input) : input);
    if (word !== undefined) return word;
    throw new Invalid(`must be one of ${words.map(show).join(", ")}, not ${show(input)}`);
  };
  return readBy(read, { type: "string", enum: [...words] });
}

const line = { type: "string", minLength: 1, maxLength: LIMITS.nameChars };
export const poolName = readBy(readPoolName, { type: "string", pattern: "^[A-Za-z0-9._-]{1,64}$" });
export const botName = readBy(readBotName, line);
export const name = readBy(readName, line);
export const label = readBy(readLabel, line);
export const text = readBy(readText, { type: "string", maxLength: LIMITS.textChars });

/** Seconds, given as a number or as a time such as `10m`. `In` is what the typed client may pass. */
export function duration<In = number | string>(
  range: { minimum: number; maximum: number } | { exclusiveMinimum: number; maximum: number },
): z.ZodType<number, In> {
  const isOpen = "exclusiveMinimum" in range;
  const least = isOpen ? range.exclusiveMinimum : range.minimum;
  const read = (input: unknown): number => {
    const secs = typeof input === "string" ? parseDuration(input) : input;
    if (typeof secs !== "number") throw new Invalid(`must be ${DURATION_FORMS}, not ${show(input)}`);
    if (isOpen ? secs <= least : secs < least)
      throw new Invalid(`must be ${isOpen ? "above" : "at least"} ${least}, not ${show(input)}`);
    if (secs > range.maximum)
      throw new Invalid(`must be at most ${showCount(range.maximum)} seconds, not ${show(input)}`);
    return secs;
  };
  return readBy(read, { type: ["number", "string"], ...range });
}

export const durationSecs = duration({ minimum: 0, maximum: LIMITS.durationSecs });
export const positiveSecs = duration({ exclusiveMinimum: 0, maximum: LIMITS.durationSecs });
/** The client sets its own timers by it, so there it is a number. */
export const waitSecs = duration<number>({ minimum: 0, maximum: LIMITS.waitSecs });
export const wholeNumber = (least: number, most: number): z.ZodNumber =>
  z.number().min(least).max(most).int();

/** A cost, capacity, budget or weight. The tolerance forgives a sum such as 0.1 + 0.2. */
export function readAmount(input: unknown, least: number): number {
  if (typeof input !== "number" || input < least || input > LIMITS.amount)
    throw new Invalid(`must be a number from ${least} to ${showCount(LIMITS.amount)}, not ${show(input)}`);
  const rounded = Math.round(input * 1000) / 1000;
  if (Math.abs(input - rounded) > 1e-9) throw new Invalid(`is exact to 0.001: round ${input} to ${rounded}`);
  return rounded;
}

export const SMALLEST_AMOUNT = 0.001;
export const amount = (least: number): z.ZodType<number, number> =>
  readBy((input) => readAmount(input, least), { type: "number", minimum: least, maximum: LIMITS.amount });

const dimensionValue = { type: ["string", "integer", "boolean"] };
export const PUBLISHED_DIMENSIONS = {
  type: "object",
  maxProperties: LIMITS.dimensionKeys,
  additionalProperties: {
    anyOf: [
      dimensionValue,
      { type: "array", items: dimensionValue, minItems: 1, maxItems: LIMITS.dimensionValues },
    ],
  },
};
export const needs = readBy<Dimensions, DimensionsInput>(readNeeds, PUBLISHED_DIMENSIONS);
export const botDimensions = readBy<Dimensions, DimensionsInput>(readBotDimensions, PUBLISHED_DIMENSIONS);

export type Tags = Record<string, string>;
const TAG_RULES = {
  mostKeys: LIMITS.tags,
  readKey: (key: string) => readLabel(key, LIMITS.tagKeyChars),
  readValue: readText,
};
export const readTags = (input: unknown): Tags => readMap(input, TAG_RULES);
export const tags = readBy(readTags, {
  type: "object",
  maxProperties: LIMITS.tags,
  additionalProperties: { type: "string" },
});

export const payload = readBy<JsonText, unknown>(readOpaque, {});

function reference(kind: string, parseId: (id: string) => Ref | undefined): z.ZodType<Ref, string> {
  const read = (input: unknown): Ref => {
    const ref = typeof input === "string" ? parseId(input) : undefined;
    if (ref) return ref;
    throw new Invalid(`must be a ${kind} id as the server gave it, not ${show(input)}`);
  };
  return readBy(read, { type: "string" });
}
export const taskRef = reference("task", parseTaskId);
export const queueRef = reference("queue", parseQueueId);

interface Located {
  pool?: string;
  queue?: Ref;
  task?: Ref;
}

/** Fills in `pool`: the one given, else that of the queue or task named, else the default. */
export function withPool<T extends Located>(request: T): T & { pool: string } {
  const pool = (request.pool ??= request.queue?.pool ?? request.task?.pool ?? DEFAULT_POOL);
  for (const field of ["queue", "task"] as const) {
    const other = request[field]?.pool ?? pool;
    if (other !== pool) throw new Invalid(`is in pool "${other}", not "${pool}": name one pool`, [field]);
  }
  return request as T & { pool: string };
}

export const time = z.iso.datetime().meta({ examples: ["2027-01-02T08:00:00.000Z"] });
export const count = z.int().min(0);
export const storedDimensions = z
  .record(z.string(), z.array(z.string()))
  .meta({ examples: [{ os: ["linux"] }] });
export const storedTags = z.record(z.string(), z.string());

export interface Page<Item> {
  items: Item[];
  nextCursor: string | null;
}

export function pageOf<S extends z.ZodType>(
  item: S,
): z.ZodObject<{ items: z.ZodArray<S>; nextCursor: z.ZodNullable<z.ZodString> }> {
  const nextCursor = z
    .string()
    .nullable()
    .describe("Pass it as `cursor` for the next page; null on the last.");
  return z.object({ items: z.array(item), nextCursor });
}
