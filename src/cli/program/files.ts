import { type Command, InvalidArgumentError, Option } from "commander";
import { readCaches, readOutputGlob } from "../../protocol/file-names.ts";
import { splitPair } from "../../protocol/pairs.ts";
import { examples, jsonOption, type Pairs, path } from "./values.ts";

/** What the server would refuse is refused here, before any input is sent. */
function checked<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new InvalidArgumentError(`It ${(error as Error).message}.`);
  }
}

const input = (text: string, earlier: string[] = []): string[] => [...earlier, text];
const output = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  checked(() => readOutputGlob(text)),
];

function cache(text: string, earlier: Pairs = {}): Pairs {
  const [name, folder] = splitPair(text, "=")?.map((part) => part.trim()) ?? [];
  if (!name || !folder) throw new InvalidArgumentError("Write it as NAME=PATH, such as npm=.npm.");
  if (Object.hasOwn(earlier, name) && earlier[name] !== folder)
    throw new InvalidArgumentError("A cache has one path: give each folder a name of its own.");
  return checked(() => readCaches({ ...earlier, [name]: folder }));
}

export const inputOption = (): Option =>
  new Option("-i, --input <path>", "a file or folder to send; repeatable").argParser(input);

export const outputOption = (): Option =>
  new Option("-o, --output <glob>", "files or folders to bring back; repeatable").argParser(output);

export const cacheOption = (): Option =>
  new Option("--cache <name=path>", "a folder that the bot keeps between tasks; repeatable").argParser(cache);

export function declareFiles(program: Command): void {
  program
    .command("files")
    .description("list the files that a task left, or fetch them")
    .argument("<id>", "a task id")
    .addOption(new Option("--to <dir>", "write them under this directory").argParser(path).conflicts("json"))
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples("muster files default-0001a2b3c4d5e", "muster files default-0001a2b3c4d5e --to reports"),
    )
    .action(async (id, options) => (await import("../commands/files.ts")).files(id, options));
}
