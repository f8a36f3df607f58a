import { z } from "zod";
import { readAmount, readBy } from "./fields.ts";
import { Invalid, show, showCount } from "./invalid.ts";
import { LIMITS } from "./limits.ts";
import { readLabel, readMap, readName } from "./names.ts";

/** What a task takes of each resource. */
export type Resources = Record<string, number>;
/** What a bot has of each: an amount, or the names of its units. */
export type Offers = Record<string, number | string[]>;

const NAME = /^[a-z][a-z0-9_./-]*$/;

function readResourceName(typed: string): string {
  const name = readName(typed, LIMITS.resourceChars);
  if (name === "cost" || name === "capacity")
    throw new Invalid("names a field of its own: give cost and capacity beside resources");
  if (!NAME.test(name)) throw new Invalid('must be a letter and then letters, digits, "_", ".", "/" or "-"');
  return name;
}

function readUnit(input: unknown): string {
  const unit = readLabel(Number.isSafeInteger(input) ? String(input) : input, LIMITS.resourceChars);
  // A command is told its units as one list with commas.
  if (unit.includes(","))
    throw new Invalid(`has a comma in the unit ${show(unit)}: list each unit by itself`);
  return unit;
}

function readOffer(input: unknown): number | string[] {
  if (!Array.isArray(input)) return readAmount(input, 0);
  if (input.length > LIMITS.resourceUnits)
    throw new Invalid(
      `has ${showCount(input.length)} units; the limit is ${LIMITS.resourceUnits}: give a number`,
    );
  const units = input.map(readUnit);
  const repeated = units.find((unit, at) => units.indexOf(unit) < at);
  if (repeated !== undefined) throw new Invalid(`names the unit ${show(repeated)} twice: name each once`);
  return units;
}

const keys = { mostKeys: LIMITS.resources, readKey: readResourceName };
const RESOURCE_RULES = { ...keys, readValue: (input: unknown) => readAmount(input, 0) };
const OFFER_RULES = { ...keys, readValue: readOffer };

const amount = { type: "number", minimum: 0, maximum: LIMITS.amount };
const unitList = { type: "array", items: { type: ["string", "integer"] }, maxItems: LIMITS.resourceUnits };
const map = { type: "object", maxProperties: LIMITS.resources };

export const resources = readBy<Resources>((input) => readMap(input, RESOURCE_RULES), {
  ...map,
  additionalProperties: amount,
});

export const offers = readBy<Offers, Record<string, number | (string | number)[]>>(
  (input) => readMap(input, OFFER_RULES),
  { ...map, additionalProperties: { anyOf: [amount, unitList] } },
);

export const storedResources = z.record(z.string(), z.number());

export const BotResources = z
  .record(
    z.string(),
    z.object({
      total: z.number(),
      used: z.number(),
      units: z.array(z.string()).nullable().describe("Their names, if it lists them."),
    }),
  )
  .describe("What the bot offers, and how much of it its tasks have.");
export type BotResources = z.output<typeof BotResources>;
