// A task with a matrix stands for one task for each combination of its values.
import { digitsOf } from "../../protocol/digits.ts";
import { Invalid, show, within } from "../../protocol/invalid.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { isRecord } from "../../protocol/names.ts";
import { type Fields, OWN_FIELDS, withDefaults } from "./fields.ts";

/** For each variable, its values as text. */
export type Matrix = Map<string, string[]>;
type Variables = Record<string, string>;

const VARIABLE = /^[A-Z_]\w*$/;
const TAKEN = /^(?:PATH|HOME|MUSTER_\w*)$/;
const REFERENCE = /\$(?:\$|\{\{.*?\}\}|\{([\w-]+)\}|([A-Za-z_]\w*))/g;
const GITHUB_REFERENCE = /\$\{\{\s*matrix\.([\w-]+)/;
/** The command is not among them, so that no value can become code. */
const FILLED_FIELDS = ["name", "tags", "dimensions", "prefer", "outputs", "caches", "concurrency"];

const variableOf = (key: string): string => key.trim().toUpperCase().replaceAll("-", "_");

function readValues(given: unknown): string[] {
  const items: unknown[] = Array.isArray(given) ? given : [given];
  if (items.length === 0) throw new Invalid("is an empty list: give a value, or leave the key out");
  const values = new Set<string>();
  items.forEach((item, at) => {
    const path = Array.isArray(given) ? [at] : [];
    if (typeof item === "object") throw new Invalid(`must be text or a number, not ${show(item)}`, path);
    const value = digitsOf(item) ?? String(item);
    if (values.has(value)) throw new Invalid(`repeats ${show(value)}: keep one`, path);
    values.add(value);
  });
  return [...values];
}

export function readMatrix(given: unknown): Matrix {
  if (!isRecord(given) || Object.keys(given).length === 0)
    throw new Invalid("must give names their values, as in {shard: [1, 2, 3]}");
  const matrix: Matrix = new Map();
  for (const [key, values] of Object.entries(given)) {
    const variable = variableOf(key);
    if (!VARIABLE.test(variable))
      throw new Invalid('must be letters, digits, "_" and "-", and start with a letter, to name a variable', [
        key,
      ]);
    if (TAKEN.test(variable) || matrix.has(variable))
      throw new Invalid(`would replace the variable ${variable}: choose another name`, [key]);
    matrix.set(
      variable,
      within(key, () => readValues(values)),
    );
  }
  return matrix;
}

export const sizeOf = (matrix: Matrix): number =>
  [...matrix.values()].reduce((size, values) => size * values.length, 1);

/** The last key changes fastest. */
const combinationsOf = (matrix: Matrix): Variables[] =>
  [...matrix].reduce<Variables[]>(
    (earlier, [name, values]) =>
      earlier.flatMap((each) => values.map((value) => ({ ...each, [name]: value }))),
    [{}],
  );

function fillText(text: string, variables: Variables): string {
  return text.replace(REFERENCE, (reference, braced?: string, bare?: string) => {
    if (reference === "$$") return "$";
    const value = variables[variableOf(braced ?? bare ?? "")];
    if (value !== undefined) return value;
    const known = Object.keys(variables).map((name) => `$${name}`);
    throw new Invalid(
      `has ${show(reference)}, but the matrix gives ${known.join(", ")}; write $$ for a plain $`,
    );
  });
}

function fill(value: unknown, variables: Variables): unknown {
  if (typeof value === "string") return fillText(value, variables);
  if (Array.isArray(value)) return value.map((item, at) => within(at, () => fill(item, variables)));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, part]) =>
      within(key, () => [fillText(key, variables), fill(part, variables)]),
    ),
  );
}

function withVariables(payload: unknown, variables: Variables): Fields {
  if (!isRecord(payload) || !isRecord(payload.env ?? {}))
    throw new Invalid("must be an object, and its env too, to take the variables of the matrix");
  const [, key] = GITHUB_REFERENCE.exec(String(payload.command)) ?? [];
  if (key) throw new Invalid(`gets a matrix value as a variable: write "$${variableOf(key)}"`, ["command"]);
  return withDefaults(payload, { env: variables });
}

/** A task, or one of its fallbacks, for one combination. */
function filled(fields: Fields, variables: Variables): Fields {
  const task = { ...fields };
  for (const name of FILLED_FIELDS)
    if (name in task) task[name] = within(name, () => fill(task[name], variables));
  if (task.payload != null) task.payload = within("payload", () => withVariables(task.payload, variables));
  if (Array.isArray(task.fallbacks))
    task.fallbacks = task.fallbacks.map((step: unknown, at) =>
      isRecord(step) ? within("fallbacks", () => within(at, () => filled(step, variables))) : step,
    );
  return task;
}

/** Tells a combination from the others: by its values, or by its number if those would make no label. */
function labelled(text: string, variables: Variables, at: number): string {
  const label = `${text.trim()} (${Object.values(variables).join(", ")})`;
  return label.length > LIMITS.nameChars || /\p{Cc}/u.test(label)
    ? `${text.trim()} #${at + 1}`
    : label.trim();
}

export function expandMatrix(fields: Fields, matrix: Matrix): Fields[] {
  return combinationsOf(matrix).map((variables, at) => {
    const task = filled({ ...fields, payload: fields.payload ?? {} }, variables);
    const name = task.name ?? (task.alias == null ? "" : undefined);
    if (typeof name === "string" && name === (fields.name ?? "")) task.name = labelled(name, variables, at);
    for (const own of OWN_FIELDS)
      if (typeof task[own] === "string") task[own] = labelled(task[own], variables, at);
    return task;
  });
}
