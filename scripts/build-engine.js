// Compiles src/engine and src/rules into the one script that runs inside Redis.
import { mkdirSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import ts from "typescript";
import { transpileProject } from "typescript-to-lua";

let bundle = "";
const { diagnostics } = transpileProject(
  resolve("src/engine/tsconfig.json"),
  {},
  (_file, lua) => (bundle = lua),
);
if (diagnostics.length > 0) {
  const host = { getCanonicalFileName: String, getCurrentDirectory: process.cwd, getNewLine: () => "\n" };
  console.error(ts.formatDiagnostics(diagnostics, host));
  process.exit(1);
}

// allow-oom lets bots drain a full Redis. The bundle names `require` and `debug`, which Redis lacks.
const script = `#!lua flags=allow-oom\nlocal require, debug\nreturn (function(...)\n${bundle}\nend)().main()\n`;
mkdirSync("dist", { recursive: true });
writeFileSync("dist/engine.lua", script);
