import { createRequire } from "node:module";
import { Command } from "commander";
import { declareServerCommands } from "./server.ts";

const { version } = createRequire(import.meta.url)("../../../package.json") as { version: string };

/** Declares every command. Each loads its body only when it is called, which keeps start-up short. */
export function buildProgram(): Command {
  const program = new Command("muster")
    .description("A scheduling server for CI fleets, with its bot and its tools.")
    .version(version)
    .enablePositionalOptions()
    .exitOverride();

  declareServerCommands(program.commandsGroup("The server:"));
  return program;
}
