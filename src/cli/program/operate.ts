import type { Command } from "commander";
import type { BotState } from "../../protocol/index.ts";
import { dimensionOption, examples, jsonOption, limitOption, oneOf, poolOption } from "./values.ts";

const BOT_STATES: BotState[] = ["idle", "busy", "draining", "offline"];
const fleet = (): Promise<typeof import("../commands/fleet.ts")> => import("../commands/fleet.ts");

export function declareOperatorCommands(program: Command): void {
  program
    .command("stats")
    .description("show the counts of tasks, bots and queues")
    .addOption(poolOption("one pool (default: all)"))
    .addOption(jsonOption())
    .addHelpText("after", examples("muster stats", "muster stats --json | jq '.pools[].tasks.queued'"))
    .action(async (options) => (await fleet()).stats(options));

  program
    .command("bots")
    .description("list bots, or show or remove one")
    .argument("[name]", "the bot to show")
    .addOption(poolOption())
    .option("-s, --state <state>", BOT_STATES.join(", "), oneOf(BOT_STATES))
    .option("--cooling-off", "only bots that are cooling off")
    .addOption(dimensionOption())
    .option("--search <words>", "only bots with these words in their name or dimensions")
    .option(
      "--sort <order>",
      "name, or failures for the most recent failures first",
      oneOf(["name", "failures"]),
    )
    .addOption(limitOption())
    .option("--remove", "forget the named bot; what it runs counts as lost")
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples(
        "muster bots --state offline",
        "muster bots -d os=macos -d 'cores>=8'",
        "muster bots --sort failures -n 10",
        "muster bots --search rack-7",
        "muster bots mac-03 --remove",
      ),
    )
    .action(async (name, options, command: Command) => {
      if (options.remove && name === undefined) command.error("error: --remove needs the bot's name");
      await (await fleet()).bots(name, options);
    });

  program
    .command("drain")
    .description("give bots no new tasks")
    .argument("<bots...>", "bot names")
    .addOption(poolOption())
    .option("--reason <text>", "shown with the bot")
    .option("-w, --wait", "return once their running tasks have ended")
    .addOption(jsonOption())
    .addHelpText("after", examples("muster drain mac-03 --reason 'disk swap' --wait"))
    .action(async (names, options) => (await fleet()).drain(names, options));

  program
    .command("resume")
    .description("let drained or cooling bots take tasks again")
    .argument("<bots...>", "bot names")
    .addOption(poolOption())
    .addOption(jsonOption())
    .addHelpText("after", examples("muster resume mac-03"))
    .action(async (names, options) => (await fleet()).resume(names, options));

  program
    .command("pool")
    .description("list pools, or show, change or delete one")
    .argument("[name]", "the pool")
    .argument("[settings...]", "setting=value; dots reach inside a setting, and null resets it")
    .option("--delete", "delete the pool, which must have no unfinished task")
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples(
        "muster pool ci",
        "muster pool ci paused=true",
        "muster pool ci order=fair groups.macs.dimensions.os=macos groups.macs.maxRunning=4",
      ),
    )
    .action(async (name, settings: string[], options, command: Command) => {
      if (options.delete && (!name || settings.length > 0))
        command.error("error: --delete takes a pool's name alone");
      await (await import("../commands/pool.ts")).pool(name, settings, options);
    });
}
