import { homedir } from "node:os";
import { InvalidArgumentError, Option } from "commander";
import { DURATION_FORMS, parseDuration } from "../../protocol/duration.ts";
import { normalizeWord } from "../../protocol/names.ts";
import { splitPair } from "../../protocol/pairs.ts";

/** Readers for the values of flags. Each refuses what it cannot read, and says what it expected. */

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    const value = /^\s*\d+\s*$/.test(text) ? Number(text) : NaN;
    if (value >= least && value <= most) return value;
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

export function positiveNumber(text: string): number {
  if (/^\s*\d*\.?\d+\s*$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give a number above 0.");
}

export function duration(text: string): number {
  const secs = parseDuration(text);
  if (secs === undefined) throw new InvalidArgumentError(`Give ${DURATION_FORMS}.`);
  return secs;
}

export function size(text: string): number {
  if (text.trim() === "0") return 0;
  const parts = /^(\d*\.?\d+) *([kmgt])(?:i?b)?$/.exec(text.trim().toLowerCase());
  if (!parts) throw new InvalidArgumentError("Give a size such as 500M or 20G.");
  return Number(parts[1]) * 1024 ** " kmgt".indexOf(parts[2]!);
}

export function path(text: string): string {
  if (!text.trim()) throw new InvalidArgumentError("Give a path.");
  return text.replace(/^~(?=\/|$)/, homedir());
}

export function oneOf<T extends string>(choices: readonly T[]): (text: string) => T {
  return (text) => {
    const choice = choices.find((each) => each === normalizeWord(text));
    if (choice) return choice;
    throw new InvalidArgumentError(`Choose from ${choices.join(", ")}.`);
  };
}

export function list(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").map((item) => item.trim())];
}

function checkPair([key, value]: string[] = [], example: string): [string, string] {
  if (!key?.trim()) throw new InvalidArgumentError(`Write it as ${example}.`);
  return [key.trim(), value!];
}

export type Dimensions = Record<string, string[]>;

/** `os=linux`, and also `cores>=8` and `arch!=arm64`. A repeated key gathers its values. */
export function dimension(text: string, earlier: Dimensions = {}): Dimensions {
  const [name, rest] = checkPair(
    /^(.+?)((?:[=<>]|!=).*)$/s.exec(text)?.slice(1),
    "key=value, such as os=linux",
  );
  const key = name.toLowerCase();
  const value = rest.replace(/^=/, "").replace(/^!=/, "!");
  return { ...earlier, [key]: [...(Object.hasOwn(earlier, key) ? earlier[key]! : []), value] };
}

export type Pairs = Record<string, string>;

function tag(text: string, earlier: Pairs = {}): Pairs {
  const [key, value] = checkPair(
    splitPair(text, "=") ?? splitPair(text, ":"),
    "key=value, such as branch=main",
  );
  return { ...earlier, [key]: value.trim() };
}

/** `NAME=value`, or `NAME` for the value that it has here. */
export function variable(text: string, earlier: Pairs = {}): Pairs {
  const here = process.env[text];
  const pair = here === undefined ? text : `${text}=${here}`;
  const [name, value] = checkPair(splitPair(pair, "="), "NAME=value, or name a variable that is set");
  return { ...earlier, [name]: value };
}

/** Only a name, since a value among the arguments would show in `ps` and in a shell's history. */
export function secret(text: string, earlier: Pairs = {}): Pairs {
  const value = process.env[text.trim()];
  // Commander's own refusal would quote the argument.
  if (value === undefined) {
    const named = /^\s*[A-Z_][A-Z0-9_]*\s*$/.test(text) ? `, which ${text.trim()} is not` : "";
    throw new Error(`--secret takes only the name of a variable that is set here${named}.`);
  }
  return { ...earlier, [text.trim()]: value };
}

export const poolOption = (description = 'the pool, if not "default"'): Option =>
  new Option("-p, --pool <name>", description).env("MUSTER_POOL");

export const dimensionOption = (): Option =>
  new Option("-d, --dimension <key=value>", "something that the bot must have; repeatable").argParser(
    dimension,
  );

export const tagOption = (description: string): Option =>
  new Option("-t, --tag <key=value>", `${description}; repeatable`).argParser(tag);

export const limitOption = (): Option =>
  new Option("-n, --limit <count>", "the most to list").argParser(wholeNumber(1, 1e9));

export const jsonOption = (): Option => new Option("--json", "print JSON, for scripts");

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
