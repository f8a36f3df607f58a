// Compiles TypeScript into one script for Redis.
import { dirname, resolve } from "node:path";
import ts from "typescript";
import * as lua from "typescript-to-lua";
import { arrange, holdGlobals } from "./arrange.ts";
import { inline } from "./inline.ts";
import { link } from "./link.ts";
import { countLoops, simplify, splitRecords } from "./simplify.ts";

const PASSES = [splitRecords, countLoops, simplify, inline, simplify, holdGlobals, arrange];
/** Lets bots drain a full Redis. */
const SHEBANG = "#!lua flags=allow-oom\n";

/** The script returns what `main` does, in the main.ts beside the tsconfig. */
export function compile(tsconfig: string): string {
  const files = new Map<string, lua.File>();
  let printer: lua.LuaPrinter;
  const plugin: lua.Plugin = {
    printer(program, host, path, file) {
      files.set(resolve(path), file);
      printer = new lua.LuaPrinter(host, program, path);
      return printer.print(lua.createFile([], new Set(), ""));
    },
  };
  const { diagnostics } = lua.transpileProject(resolve(tsconfig), { luaPlugins: [{ plugin }] }, () => {});
  if (diagnostics.length > 0) {
    const host = { getCanonicalFileName: String, getCurrentDirectory: process.cwd, getNewLine: () => "\n" };
    throw new Error(ts.formatDiagnostics(diagnostics, host));
  }

  const linked = link(files, resolve(dirname(tsconfig), "main.ts"));
  const { statements } = PASSES.reduce((program, pass) => pass(program), linked);
  const helpers = new Set([...files.values()].flatMap((file) => [...file.luaLibFeatures]));
  return printer!.print(lua.createFile(statements, helpers, SHEBANG)).code.replace(/^ *(--.*\n)?/gm, "");
}
