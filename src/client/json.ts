import { JSONParse, JSONStringify } from "json-with-bigint";

/** An integer too large for a number is read as a bigint. */
export const parseJson = <T>(text: string): T => JSONParse(text) as T;

export const stringifyJson = (value: unknown, indent?: number): string =>
  JSONStringify(value, undefined, indent);
