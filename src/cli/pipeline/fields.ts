// The file's own spellings of a task's fields, and how a task takes the defaults.
import type { Path } from "../../protocol/invalid.ts";
import { isHash } from "../../protocol/file-names.ts";
import { isRecord, normalizeName, normalizeText } from "../../protocol/names.ts";
import { Fault } from "./source.ts";

export type Fields = Record<string, unknown>;

/** One item may stand for a list of one. */
export const LIST_FIELDS = ["dependsOn", "retryOn", "inputs", "outputs"];
/** No two tasks can share these. */
export const OWN_FIELDS = ["alias", "idempotencyKey"];

const asTyped = (key: string): string => key;
/** The maps that are joined key by key, each with the spelling in which two keys are the same. */
const MAP_FIELDS = new Map([
  ["dimensions", normalizeName],
  ["caches", normalizeName],
  ["tags", normalizeText],
  ["secrets", normalizeText],
  ["env", asTyped],
]);

/** A task or the defaults, with `run` as the payload's `command`. */
export function inApiWords({ run, ...fields }: Fields, path: Path): Fields {
  for (const name of LIST_FIELDS) {
    const value = fields[name];
    if (typeof value === "string" && !(name === "inputs" && isHash(normalizeName(value))))
      fields[name] = [value];
  }
  if (run === undefined) return fields;
  const refuse = (message: string): Fault => new Fault(message, [...path, "run"]);
  const words: unknown[] = [run].flat();
  if (words.some((word) => typeof word === "object" && run !== null))
    throw refuse('must be a script, or a list of a program and its arguments: put text with ": " in quotes');
  if (String(words[0] ?? "").trim() === "") throw refuse("must not be empty");
  const payload = fields.payload ?? {};
  if (!isRecord(payload) || payload.command !== undefined)
    throw refuse("is the payload's command, so the payload must be an object without one");
  return { ...fields, payload: { command: run, ...payload } };
}

function joinMaps(base: Fields, own: Fields, spelling: (key: string) => string): Fields {
  const replaced = new Set(Object.keys(own).map(spelling));
  return Object.fromEntries([
    ...Object.entries(base).filter(([key]) => !replaced.has(spelling(key))),
    ...Object.entries(own).filter(([, value]) => value !== null),
  ]);
}

/** A field replaces its default. Maps and the payload are joined, and null drops a key. */
export function withDefaults(defaults: Fields, own: Fields): Fields {
  const joined = { ...defaults, ...own };
  for (const [name, base] of Object.entries(defaults)) {
    const value = own[name];
    if (!isRecord(base) || !isRecord(value)) continue;
    const spelling = MAP_FIELDS.get(name);
    if (spelling) joined[name] = joinMaps(base, value, spelling);
    else if (name === "payload") joined[name] = withDefaults(base, value);
  }
  return joined;
}
