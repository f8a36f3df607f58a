import { type Command, InvalidArgumentError, Option } from "commander";
import { sinceOption } from "./moments.ts";
import { duration, examples, jsonOption, poolOption } from "./values.ts";

function botCount(text: string): number {
  if (/^\s*[+-]?\d{1,6}\s*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, such as 10 or -2.");
}

const gather = (text: string, earlier: string[] = []): string[] => [...earlier, text];

export function declareSimulationCommands(program: Command): void {
  program
    .command("simulate")
    .description("replay a pool's history with other bots or settings, and compare the waits")
    .argument("[file]", 'a history from "muster export", or - for standard input (default: ask the server)')
    .addOption(poolOption())
    .addOption(sinceOption())
    .option("--set <setting=value>", "change a pool setting; repeatable", gather)
    .option("--like <bot>", "the bot that --add or --p95 is about")
    .option("--add <count>", "add this many such bots, or take some away with a minus", botCount)
    .addOption(
      new Option("--p95 <time>", "find the fewest such bots that keep 95% of waits within this")
        .argParser(duration)
        .conflicts("add"),
    )
    .option("--out <file>", "write what became of each task, a line each")
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples(
        "muster simulate --pool ci --since 7d --add 10 --like linux-01",
        "muster simulate --pool ci --since 7d --set order=fair",
        "muster simulate --pool ci --since 7d --like linux-01 --p95 5m",
        "muster simulate week.jsonl --out tasks.jsonl",
      ),
    )
    .action(async (file, options, command: Command) => {
      const isSizing = options.add !== undefined || options.p95 !== undefined;
      if (isSizing && options.like === undefined) command.error("error: say which bot, with --like");
      if (!isSizing && options.like !== undefined) command.error("error: --like needs --add or --p95");
      if (
        file !== undefined &&
        (options.since !== undefined || command.getOptionValueSource("pool") === "cli")
      )
        command.error("error: give a file, or --pool and --since, not both");
      await (await import("../commands/simulate.ts")).simulate(file, options);
    });

  program
    .command("export")
    .description('print a pool\'s history, without payloads, for "muster simulate"')
    .addOption(poolOption())
    .addOption(sinceOption())
    .option("--out <file>", "write it to this file")
    .addHelpText("after", examples("muster export --pool ci --since 7d > week.jsonl"))
    .action(async (options) => (await import("../commands/export.ts")).exportHistory(options));
}
