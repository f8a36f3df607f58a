import { digitsOf } from "./digits.ts";

export type Path = readonly PropertyKey[];

/** Thrown by a field's reader. The message continues a sentence that starts with the field's name. */
export class Invalid extends Error {
  /** From the field down to the part at fault. */
  readonly path: Path;
  readonly tooLarge: boolean;

  constructor(message: string, path: Path = [], tooLarge = false) {
    super(message);
    this.path = path;
    this.tooLarge = tooLarge;
  }
}

/** Runs a reader on one part of a field, so that a refusal names that part. */
export function within<T>(part: PropertyKey, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof Invalid) throw new Invalid(error.message, [part, ...error.path], error.tooLarge);
    throw error;
  }
}

const SHOWN_CHARS = 60;

/** A value as an error message shows it: short, quoted, and without what a list or an object holds. */
export function show(value: unknown): string {
  if (Array.isArray(value)) return "a list";
  if (typeof value === "object" && value !== null) return "an object";
  if (typeof value !== "string") return String(value);
  const digits = digitsOf(value);
  if (digits !== undefined) return digits.slice(0, SHOWN_CHARS);
  const quoted = JSON.stringify(value.length > SHOWN_CHARS ? `${value.slice(0, SHOWN_CHARS)}…` : value);
  return quoted.replace(/\p{Cc}/gu, (control) => `\\u00${control.charCodeAt(0).toString(16)}`);
}

export const showCount = (count: number): string => count.toLocaleString("en-US");

export function pathName(path: Path): string {
  const parts = path.map((part) => {
    if (typeof part === "number") return `[${part}]`;
    return /^[\w-]{1,60}$/.test(String(part)) ? `.${String(part)}` : `[${show(part)}]`;
  });
  return parts.join("").replace(/^\./, "");
}
