import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";

/** A file's text, or standard input's for "-". `wanted` says what to give, if only a keyboard is there. */
export async function readInput(file: string | undefined, wanted: string): Promise<string> {
  if (file === undefined && process.stdin.isTTY) throw new Error(`Give ${wanted}.`);
  if (file === undefined || file === "-") return text(process.stdin);
  const bytes = await readFile(file).catch((cause: Error) => {
    throw new Error(`Cannot read ${file} (${cause.message}).`, { cause });
  });
  return new TextDecoder().decode(bytes);
}
