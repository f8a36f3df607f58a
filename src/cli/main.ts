#!/usr/bin/env node
import { CommanderError } from "commander";
import { exitCodes } from "./process/exit-codes.ts";
import { buildProgram } from "./program/index.ts";
import { dropStrayVariables } from "./program/variables.ts";
import { printNotice } from "./printing/terminal.ts";

dropStrayVariables(process.env);

// `run` passes on its command's exit code, so its own failures need a code apart.
const isRun = ["run", "step"].includes(process.argv[2]!);

// A reader that has seen enough, such as `head`, is no error.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") printNotice(`Cannot write the output (${error.message}).`);
  // A command that is at work for others has its own listener, and ends in its own way.
  if (process.stdout.listenerCount("error") === 1)
    process.exit(error.code === "EPIPE" ? 0 : exitCodes.failure);
});
process.stderr.on("error", () => {});

function reportFailure(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode && (isRun ? exitCodes.noExitCode : exitCodes.usage);
    return;
  }
  printNotice(error instanceof Error ? error.message : String(error));
  process.exit(isRun ? exitCodes.noExitCode : exitCodes.failure);
}

buildProgram().parseAsync().catch(reportFailure);
