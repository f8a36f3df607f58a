import { asWritten, stringifyJson } from "../../client/json.ts";

/** Characters that move the cursor, start an escape sequence or reorder the text around them. */
const CONTROLS = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Anybody's text as one line that cannot steer a terminal. */
export const printable = (text: string): string => text.replace(/[\t\r\n]+/g, " ").replace(CONTROLS, escape);

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

export function printJson(value: unknown): void {
  print(
    stringifyJson(asWritten(value), 2).replace(CONTROLS, (found) => (found === "\n" ? found : escape(found))),
  );
}

/** Muster's own words go to standard error, which leaves standard output to the data. */
export function printNotice(text: string): void {
  process.stderr.write(`muster: ${printable(text)}\n`);
}

export const isTerminal = (stream: NodeJS.WriteStream): boolean =>
  stream.isTTY && process.env.TERM !== "dumb";
