import { createRequire } from "node:module";
import { Command } from "commander";
import { declareAccessCommands } from "./access.ts";
import { declareOperatorCommands } from "./operate.ts";
import { declareServerCommands } from "./server.ts";
import { declareStep } from "./step.ts";
import { declareSimulationCommands } from "./simulate.ts";
import { declareTaskCommands } from "./tasks.ts";
import { examples } from "./values.ts";
import { declareWorkCommands } from "./work.ts";

const { version } = createRequire(import.meta.url)("muster-scheduler/package.json") as { version: string };

/** Declares every command. Each loads its body only when it is called, which keeps start-up short. */
export function buildProgram(): Command {
  const program = new Command("muster")
    .description("A scheduling server for CI fleets, with its bot and its tools.")
    .version(version)
    .enablePositionalOptions()
    .exitOverride();

  declareServerCommands(program.commandsGroup("The server:"));
  declareWorkCommands(program.commandsGroup("Running work:"));
  declareStep(program);
  declareTaskCommands(program.commandsGroup("Tasks:"));
  declareOperatorCommands(program.commandsGroup("The fleet:"));
  declareSimulationCommands(program.commandsGroup("What if:"));
  declareAccessCommands(program.commandsGroup("Access:"));

  return program
    .commandsGroup("Help:")
    .helpCommand(true)
    .addHelpText("after", "\nAway from the server's machine, set MUSTER_URL and MUSTER_TOKEN.")
    .addHelpText("after", examples("muster serve", "muster bot", "muster run -d os=linux -- uname -a"));
}
