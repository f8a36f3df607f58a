import type { z } from "zod";
import { Invalid, type Path, pathName, show, showCount } from "./invalid.ts";
import { readBody } from "./json.ts";
import { Problem } from "./problem.ts";

const TYPE_NAMES: Record<string, string> = {
  array: "a list",
  boolean: "true or false",
  int: "a whole number",
  number: "a number",
  object: "an object",
  string: "a string",
};
/** Text given for one of these is never quoted. Undefined stands for the whole body. */
const SECRET_FIELDS = new Set<PropertyKey | undefined>(["webhook", undefined]);

/** A body can hold a million faults, and wording each would stall the server. */
const FIRST_FAULT_ONLY = { abortEarly: true, reportInput: false };

const valueAt = (input: unknown, path: Path): unknown =>
  path.reduce((value, part) => (value as Record<PropertyKey, unknown> | undefined)?.[part], input);

function complaint(issue: z.core.$ZodIssue, value: unknown): string {
  if (issue.code === "custom" || issue.code === "unrecognized_keys") return issue.message;
  if (value === undefined) return "is required";
  const mayBeSecret = typeof value === "string" && SECRET_FIELDS.has(issue.path.at(-1));
  const given = mayBeSecret ? "" : `, not ${show(value)}`;
  switch (issue.code) {
    case "invalid_type":
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}${given}`;
    case "invalid_value":
      return `must be one of ${issue.values.map(show).join(", ")}${given}`;
    case "too_big":
      return `must be at most ${showCount(Number(issue.maximum))}${given}`;
    case "too_small":
      if (issue.origin === "array") return "must not be empty";
      return `must be ${issue.inclusive ? "at least" : "above"} ${issue.minimum}${given}`;
    default:
      return `is not valid: ${issue.message}`;
  }
}

function refusal(fault: Invalid, whole: string): Problem {
  const detail = `${pathName(fault.path) || whole} ${fault.message}`;
  return new Problem(fault.tooLarge ? "too_large" : "invalid_request", detail.replace(/(?<!\?)$/, "."));
}

function firstFault(issues: z.core.$ZodIssue[], input: unknown): Invalid {
  // A misspelt field explains the "required" that comes with it.
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0]!;
  const tooLarge = issue.code === "custom" && issue.params?.tooLarge === true;
  return new Invalid(complaint(issue, valueAt(input, issue.path)), issue.path, tooLarge);
}

/** The parsed input, or a Problem that names the field, the value and the fix. `whole` names the input itself. */
export function parse<S extends z.ZodType>(schema: S, input: unknown, whole = "The body"): z.output<S> {
  const parsed = schema.safeParse(input, FIRST_FAULT_ONLY);
  if (parsed.success) return parsed.data;
  throw refusal(firstFault(parsed.error.issues, input), whole);
}

/** What to throw for an error that came of reading a body. */
export const asRefusal = (error: unknown): unknown =>
  error instanceof Invalid ? refusal(error, "The body") : error;

/** Parses the text of a request's body. */
export function parseBody<S extends z.ZodType>(schema: S, text: string, isMergePatch = false): z.output<S> {
  try {
    return parse(schema, readBody(text, isMergePatch));
  } catch (error) {
    throw asRefusal(error);
  }
}

/** Parses part of a field from inside that field's reader. */
export function parsePart<S extends z.ZodType>(schema: S, input: unknown): z.output<S> {
  const parsed = schema.safeParse(input, FIRST_FAULT_ONLY);
  if (parsed.success) return parsed.data;
  throw firstFault(parsed.error.issues, input);
}
