import { asWritten, parseJson } from "../../client/json.ts";
import type { Path } from "../../protocol/invalid.ts";
import { readInput } from "../process/input.ts";

/** What is wrong with a file, and where. */
export class Fault extends Error {
  /** The places that the part at fault may have come from, in order of precedence. */
  readonly paths: Path[];

  /** The message continues a sentence that starts with the part's name. */
  constructor(message: string, ...paths: Path[]) {
    super(message);
    this.paths = paths;
  }
}

export interface Source {
  name: string;
  text: string;
  /** Plain data, in which a number such as 3.10 is marked so that it keeps its digits. */
  data: unknown;
}

/** Text that looks like JSON is held to JSON's rules, since YAML would pass over a missing quote. */
function isJson(name: string, text: string): boolean {
  if (/\.ya?ml$/i.test(name)) return false;
  return /\.json$/i.test(name) || /^\s*[{[]/.test(text);
}

async function readJson(name: string, text: string): Promise<unknown> {
  try {
    return asWritten(parseJson(text));
  } catch (cause) {
    const { jsonFault } = await import("../../protocol/json-fault.ts");
    throw new Error(`${name} ${jsonFault(text)}.`, { cause });
  }
}

export async function readSource(file: string | undefined): Promise<Source> {
  const name = file === undefined || file === "-" ? "stdin" : file;
  const text = await readInput(file, "a YAML or JSON file, or pipe one in");
  if (!text.trim()) throw new Error(`${name} is empty: it should hold tasks, as YAML or JSON.`);
  if (isJson(name, text)) return { name, text, data: await readJson(name, text) };
  return { name, text, data: (await import("./yaml.ts")).readYaml(name, text) };
}

/** Gives a Fault its file, line and column. Any other error stays as it is. */
export async function placed(error: unknown, { name, text }: Source): Promise<unknown> {
  if (!(error instanceof Fault)) return error;
  return (await import("./place.ts")).errorAtPath(name, text, error.paths, error.message);
}
