import { z } from "zod";
import { asWritten } from "../client/json.ts";
import { digitsOf } from "../protocol/digits.ts";
import { parseDuration } from "../protocol/duration.ts";

/** A week, which is well inside what a timer can count. */
const MAX_IDLE_TIMEOUT_SECS = 7 * 86_400;

const text = z
  .union([z.string(), z.number(), z.bigint(), z.boolean()], "expected text")
  .transform((value) => digitsOf(value) ?? String(value))
  .refine((value) => !value.includes("\0"), "must not hold a NUL character");

const asNumber = (value: unknown): unknown => (digitsOf(value) ? Number(digitsOf(value)) : value);
const asSecs = (value: unknown): unknown =>
  typeof value === "string" ? (parseDuration(digitsOf(value) ?? value) ?? asNumber(value)) : value;

const commandPayload = z.strictObject({
  command: z
    .union(
      [z.string().pipe(text as z.ZodType<string, string>), z.array(text)],
      "expected a string or a list of strings",
    )
    .refine((command) => (typeof command === "string" ? command : command[0])?.trim(), "must not be empty"),
  env: z.record(z.string().regex(/^[^=\0]+$/), text).nullish(),
  cwd: text.nullish(),
  idleTimeoutSecs: z.preprocess(asSecs, z.number().positive().max(MAX_IDLE_TIMEOUT_SECS).nullish()),
  botErrorExitCodes: z.array(z.preprocess(asNumber, z.int().min(1).max(255))).nullish(),
});

export type CommandPayload = z.output<typeof commandPayload>;

/** The task is at fault, so another bot would do no better. */
export class CannotRun extends Error {}

export function parsePayload(payload: unknown): CommandPayload {
  const parsed = commandPayload.safeParse(asWritten(payload));
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map(
    ({ path, message }) => `${["payload", ...path].join(".")}: ${message}`,
  );
  throw new CannotRun(`${faults.join("; ")}. This bot runs payloads like {"command": ["make", "test"]}.`);
}
