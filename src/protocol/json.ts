import { parseMarked, unmark } from "./digits.ts";
import { Invalid, showCount } from "./invalid.ts";
import { jsonFault } from "./json-fault.ts";
import { LIMITS } from "./limits.ts";
import { isRecord } from "./names.ts";

export { STRING_OR_NUMBER } from "./digits.ts";

/** A string that already is JSON, and is stored and sent as it is. */
export type JsonText = string;

/** A payload or result whose numbers JSON.parse would have altered, as exact text. */
class ExactJson {
  readonly text: JsonText;

  constructor(text: JsonText) {
    this.text = text;
  }
}

export function isDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (levels === 0) return true;
  if (Array.isArray(value)) return value.some((item) => isDeeperThan(item, levels - 1));
  for (const key in value) if (isDeeperThan(value[key as keyof object], levels - 1)) return true;
  return false;
}

/** A payload or a result as text, within the limits. */
export function readOpaque(value: unknown): JsonText {
  if (isDeeperThan(value, LIMITS.payloadDepth))
    throw new Invalid(`is nested deeper than the limit of ${LIMITS.payloadDepth} levels: flatten it`);
  const text = value instanceof ExactJson ? value.text : JSON.stringify(value);
  if (text.length * 3 <= LIMITS.payloadBytes) return text;
  const bytes = new TextEncoder().encode(text).length;
  if (bytes <= LIMITS.payloadBytes) return text;
  const limit = `${LIMITS.payloadBytes / 1024} KiB`;
  throw new Invalid(`is ${showCount(bytes)} bytes; the limit is ${limit}: send a link to the data`, [], true);
}

const unmarked = (marked: unknown): ExactJson => new ExactJson(unmark(JSON.stringify(marked)));

type Fields = Record<string, unknown>;
const NESTED_FIELDS = new Set(["tasks", "fallbacks", "finished", "concurrency"]);
const DEEPEST_NESTING = 2;

/** Turns each null field into "not given", and takes payloads, results and dimensions as written from `marked`. */
function prepare(fields: unknown, marked: unknown, nesting: number): void {
  if (!isRecord(fields)) return;
  for (const key in fields) {
    const value = fields[key];
    const twin = (marked as Fields | undefined)?.[key];
    if (key === "payload" || key === "result") {
      if (twin !== undefined && !isDeeperThan(twin, LIMITS.payloadDepth)) fields[key] = unmarked(twin);
    } else if (value === null) fields[key] = undefined;
    else if (twin !== undefined && (key === "dimensions" || key === "prefer")) fields[key] = twin;
    else if (typeof value === "object" && nesting < DEEPEST_NESTING && NESTED_FIELDS.has(key)) {
      if (!Array.isArray(value)) prepare(value, twin, nesting + 1);
      else value.forEach((item, at) => prepare(item, (twin as unknown[] | undefined)?.[at], nesting + 1));
    }
  }
}

function prepareGroups(patch: unknown, marked: unknown): void {
  if (marked === undefined || !isRecord(patch) || !isRecord(patch.groups)) return;
  const twins = (marked as { groups: Record<string, Fields> }).groups;
  for (const [name, group] of Object.entries(patch.groups))
    if (isRecord(group) && group.dimensions) group.dimensions = twins[name]!.dimensions;
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    if (text.trim() === "") return {};
    throw new Invalid(jsonFault(text));
  }
}

/** A request's body, ready for its schema. A merge patch keeps its nulls, which mean "reset". */
export function readBody(text: string, isMergePatch = false): unknown {
  const body = parseJson(text);
  if (isMergePatch) prepareGroups(body, parseMarked(text));
  else prepare(body, parseMarked(text), 0);
  return body;
}
