import { tmpdir } from "node:os";
import { type Command, Option } from "commander";
import { offerOption } from "./resources.ts";
import { dimension, duration, examples, list, oneOf, poolOption, positiveNumber, size } from "./values.ts";

const DEFAULT_GRACE_SECS = 10;

export function declareBot(program: Command): void {
  program
    .command("bot")
    .summary("make this machine a bot that runs commands")
    .description(
      "Run the commands of the tasks that this machine matches. A task can do whatever this user can. " +
        "A first Ctrl-C or SIGTERM lets running tasks finish; a second stops them and gives them back.",
    )
    .addOption(new Option("--name <name>", "unique in the pool (default: the host name)").env("MUSTER_BOT"))
    .addOption(poolOption())
    .option(
      "-d, --dimension <key=value>",
      "something that it has, beyond what it detects; repeatable",
      dimension,
    )
    .option("--capacity <cost>", "the total cost to run side by side (default: one task)", positiveNumber)
    .addOption(offerOption())
    .option("--only-for <keys>", "take only tasks that need one of these dimension keys", list)
    .option(
      "--role <role>",
      "execution (default), control or hybrid",
      oneOf(["execution", "control", "hybrid"]),
    )
    .option("--once", "run one task, then leave")
    .option("--work-dir <path>", "where each task's directory is made, and caches are kept", tmpdir())
    .option("--min-free <size>", "take no work with less room there (default: 100M)", size)
    .option(
      "--keep-free <size>",
      "drop the oldest caches with less room there (default: 10% of the disk, at most 10G)",
      size,
    )
    .option("--health <command>", "take no work while this shell command fails")
    .option("--grace <time>", "from SIGTERM to SIGKILL when a task is stopped (default: 10s)", duration)
    .option("--lease <time>", "how soon its tasks are retried if it goes silent", duration, 30)
    .addHelpText(
      "after",
      examples(
        "muster bot",
        "muster bot --pool ci --capacity 4 -d docker=yes --health 'docker info'",
        "muster bot --capacity 16 --resource gpu=0,1",
        "muster bot --once -d gpu=a100 --only-for gpu; poweroff",
      ),
    )
    .action(async (options, command: Command) => {
      const { lease, grace = Math.min(DEFAULT_GRACE_SECS, lease) } = options;
      if (grace > lease) {
        command.error(
          `error: --grace (${grace}s) must not be above --lease (${lease}s), or a task that is being stopped could start on another bot`,
        );
      }
      await (await import("../commands/bot.ts")).bot({ ...options, grace });
    });
}
