// JSON.parse turns 3.10 into 3.1 and 12.0 into 12. Such a number is carried as a marked string of its digits.
// This file imports nothing, so that the client and the CLI start fast.

const MAY_HOLD_INEXACT_NUMBER = /[:,[]\s*(?:-0|-?[\d.]{16}|-?\d+(?:\.\d+)?[eE]|-?\d+\.\d*0(?!\d))/;
export const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Random, so that no string can pass for a marked number. */
const MARK = `${crypto.getRandomValues(new Uint32Array(4)).join("x")}x`;
const MARKED_NUMBER = new RegExp(`"${MARK}([^"]+)"`, "g");

export const markDigits = (digits: string): string => MARK + digits;

export const digitsOf = (value: unknown): string | undefined =>
  typeof value === "string" && value.startsWith(MARK) ? value.slice(MARK.length) : undefined;

const isExact = (token: string): boolean => token.startsWith('"') || String(Number(token)) === token;

/** Parses valid JSON with each number marked that a double would alter. Undefined if it plainly has none. */
export function parseMarked(json: string): unknown {
  if (!MAY_HOLD_INEXACT_NUMBER.test(json)) return undefined;
  return JSON.parse(
    json.replace(STRING_OR_NUMBER, (token) => (isExact(token) ? token : `"${MARK}${token}"`)),
  );
}

/** The JSON with its marked numbers bare again. */
export const unmark = (json: string): string => json.replace(MARKED_NUMBER, "$1");
