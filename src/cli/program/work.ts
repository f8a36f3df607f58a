import { tmpdir } from "node:os";
import { type Command, Option } from "commander";
import {
  dimension,
  dimensionOption,
  duration,
  examples,
  jsonOption,
  list,
  oneOf,
  poolOption,
  positiveNumber,
  tagOption,
  variable,
  wholeNumber,
} from "./values.ts";

function declareRun(program: Command): void {
  program
    .command("run")
    .summary("run a command on a bot and show its output")
    .description(
      "Run a command on a bot, show its output, and exit with its code, or with 125 if it has none. Ctrl-C cancels it.",
    )
    .usage("[options] -- <program> [arguments...]")
    .argument("<program...>", "the program and its arguments; no shell reads them")
    .passThroughOptions()
    .addOption(poolOption())
    .addOption(dimensionOption())
    .option("--name <text>", "a title (default: the program's name)")
    .addOption(tagOption("a tag to find it by"))
    .option("-e, --env <name[=value]>", "a variable for the command; repeatable", variable)
    .option("--cwd <path>", "where on the bot to run (default: a fresh directory)")
    .option("--priority <0-255>", "lower runs first (default: 100)", wholeNumber(0, 255))
    .option("--cost <number>", "how much of a bot's capacity it takes", positiveNumber)
    .option("--kind <name>", "take the cost from the pool's table")
    .option("--owner <name>", "whose share it uses in a fair pool")
    .option("--timeout <time>", "the longest that an attempt may run (default: 6h)", duration)
    .option("--idle-timeout <time>", "the longest that it may print nothing", duration)
    .option("--queue-timeout <time>", "the longest wait for a bot (default: 1d)", duration)
    .option("--no-wait-for-bot", "give up at once if no live bot matches")
    .option("--max-attempts <count>", "attempts in all, if bots fail (default: 3)", wholeNumber(1, 1000))
    .option("--concurrency <key>", "run one at a time among the tasks with this key")
    .option(
      "--supersede <which>",
      "cancel earlier tasks with the key: waiting or all",
      oneOf(["none", "waiting", "all"]),
    )
    .option("--reuse", "skip it if the same command has already succeeded with --reuse")
    .option("-q, --quiet", "say nothing while it waits")
    .addHelpText(
      "after",
      examples(
        "muster run -- uname -a",
        "muster run -d os=linux -d 'cores>=8' --cwd /srv/app -- make test",
        "muster run --concurrency prod -e VERSION=1.4 -- sh -c './deploy $VERSION'",
      ),
    )
    .action(async (words: string[], options, command: Command) => {
      if (options.supersede && !options.concurrency) command.error("error: --supersede needs --concurrency");
      await (await import("../commands/run.ts")).run(words, options);
    });
}

function declareBot(program: Command): void {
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
    .option("--only-for <keys>", "take only tasks that need one of these dimension keys", list)
    .option(
      "--role <role>",
      "execution (default), control or hybrid",
      oneOf(["execution", "control", "hybrid"]),
    )
    .option("--once", "run one task, then leave")
    .option("--work-dir <path>", "where each task's directory is made", tmpdir())
    .option("--grace <time>", "from SIGTERM to SIGKILL when a task is stopped", duration, 10)
    .option("--lease <time>", "how soon its tasks are retried if it goes silent", duration, 30)
    .addHelpText(
      "after",
      examples(
        "muster bot",
        "muster bot --pool ci --capacity 4 -d docker=yes",
        "muster bot --once -d gpu=a100 --only-for gpu; poweroff",
      ),
    )
    .action(async (options) => (await import("../commands/bot.ts")).bot(options));
}

export function declareWorkCommands(program: Command): void {
  declareRun(program);
  declareBot(program);

  program
    .command("submit")
    .summary("submit a task or a batch, given as JSON")
    .description('Submit a task, a list of tasks or {"tasks": [...]}, and print one id a line.')
    .argument("[file]", "a JSON file (default: standard input)")
    .addOption(poolOption("the pool of tasks that name none"))
    .option("--idempotency-key <key>", "makes this very submit safe to repeat")
    .option("-w, --wait", 'go on as "muster wait" does')
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples(
        `echo '{"payload": {"command": "make"}}' | muster submit`,
        "muster submit --wait pipeline.json",
      ),
    )
    .action(async (file, options) => (await import("../commands/submit.ts")).submit(file, options));

  program
    .command("wait")
    .summary("wait for tasks to end")
    .description("Wait for tasks to end. Exits with 0 if all succeeded, 1 if not, and 124 at the timeout.")
    .argument("[ids...]", "task ids (default: read from standard input)")
    .addOption(tagOption("wait for the tasks with this tag"))
    .addOption(poolOption("the pool in which to look for tags"))
    .option("--timeout <time>", "stop waiting after this long; the tasks go on", duration)
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples("muster submit pipeline.json | muster wait", "muster wait --tag commit=4f2a9c1 --timeout 30m"),
    )
    .action(async (ids, options) => (await import("../commands/wait.ts")).wait(ids, options));

  program
    .command("logs")
    .description("print a task's output")
    .argument("<id>", "a task id")
    .option("-f, --follow", "go on until the task ends")
    .option("--attempt <number>", "counted from 1 (default: the latest)", wholeNumber(1, 1000))
    .addHelpText("after", examples("muster logs -f $(muster submit task.json)"))
    .action(async (id, options) => (await import("../commands/logs.ts")).logs(id, options));
}
