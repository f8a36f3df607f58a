#!/usr/bin/env node
import { CommanderError } from "commander";
import { exitCodes } from "./exit-codes.ts";
import { buildProgram } from "./program/index.ts";
import { printNotice } from "./terminal.ts";

// Compose files and CI systems pass a variable that has no value as an empty one.
for (const [name, value] of Object.entries(process.env)) {
  if (name.startsWith("MUSTER_") && !value?.trim()) delete process.env[name];
}

// `run` passes on its command's exit code, so its own failures need a code apart.
const isRun = process.argv[2] === "run";

try {
  await buildProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode && (isRun ? exitCodes.noExitCode : exitCodes.usage);
  } else {
    printNotice(error instanceof Error ? error.message : String(error));
    process.exitCode = isRun ? exitCodes.noExitCode : exitCodes.failure;
  }
}
