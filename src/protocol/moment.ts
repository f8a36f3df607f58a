import { z } from "zod";
import { readBy } from "./fields.ts";
import { Invalid, show } from "./invalid.ts";
import { param } from "./query.ts";

const Moment = z.union([z.iso.datetime({ offset: true }), z.iso.date()]);

function readMoment(input: unknown): number {
  // In a URL, an offset's unescaped "+" arrives as a space.
  const text = String(input)
    .toUpperCase()
    .replace(/ (?=\d\d:\d\d$)/, "+");
  if (Moment.safeParse(text).success) return Date.parse(text);
  throw new Invalid(`must be a time such as 2027-01-02T08:00:00Z, or a date, not ${show(input)}`);
}

/** A time in a query, as milliseconds. A date means its start, in UTC. */
export const momentParam = param(readBy<number, string>(readMoment, { type: "string" }).optional());
