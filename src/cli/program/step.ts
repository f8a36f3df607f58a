import type { Command } from "commander";
import { keepOutputFromGitHub, runArguments } from "../tasks/ci-step.ts";
import { examples } from "./values.ts";

const VARIABLES = `
Variables:
  MUSTER_COMMAND     the program and its arguments; quotes group words, and no shell reads it
  MUSTER_ARGS        more arguments, one a line, each taken as it is
  MUSTER_DIMENSIONS  key=value, one a line
  MUSTER_INPUTS      files or folders to send, one a line
  MUSTER_OUTPUTS     globs of files to bring back, one a line
  MUSTER_ENV         NAME or NAME=value, one a line
  MUSTER_SECRETS     NAME, one a line
  MUSTER_TAGS        key=value, one a line
  MUSTER_OPTIONS     other options of "muster run"`;

export function declareStep(program: Command): void {
  program
    .command("step")
    .summary('"muster run" as a step of a CI job, set by variables')
    .description(
      'Do as "muster run" does, for the GitHub Action and the GitLab template. The task is tagged with ' +
        "the job's repository, commit and name, and canceled once nobody has followed it for 5 minutes.",
    )
    .addHelpText("after", VARIABLES)
    .addHelpText("after", examples("MUSTER_COMMAND='make test' MUSTER_DIMENSIONS=os=linux muster step"))
    .action(async () => {
      keepOutputFromGitHub(process.env);
      const { options, command } = runArguments(process.env);
      // A stray word would be run in the command's place, and `--quiet true` would always succeed.
      program.hook("preAction", (_, { args }) => {
        if (args.length !== command.length)
          throw new Error(`The step's options have the stray word "${args[0]}".`);
      });
      await program.parseAsync(["run", ...options, "--", ...command], { from: "user" });
    });
}
