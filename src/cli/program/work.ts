import { type Command, Option } from "commander";
import type { RetryCause } from "../../protocol/task-request.ts";
import { declareBot } from "./bot.ts";
import { cacheOption, declareFiles, inputOption, outputOption } from "./files.ts";
import { resourceOption } from "./resources.ts";
import {
  dimensionOption,
  duration,
  examples,
  jsonOption,
  list,
  oneOf,
  poolOption,
  positiveNumber,
  secret,
  tagOption,
  variable,
  wholeNumber,
} from "./values.ts";

/** Reads a comma-separated list, or a repeated flag, with the reader of one item. */
const listOf =
  <T>(read: (text: string) => T) =>
  (text: string, earlier: T[] = []): T[] => [...earlier, ...list(text).map(read)];

const retryCause = (text: string): RetryCause =>
  oneOf<RetryCause>(["bot_lost", "bot_error", "failed", "timeout"])(text.replaceAll("-", "_"));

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
    .option(
      "--secret <name>",
      "pass on a variable that only the bot may see, and mask it; repeatable",
      secret,
    )
    .addOption(inputOption())
    .addOption(outputOption())
    .addOption(cacheOption())
    .option("--cwd <path>", "where on the bot to run (default: a fresh directory)")
    .option("--priority <0-255>", "lower runs first (default: 100)", wholeNumber(0, 255))
    .option("--cost <number>", "how much of a bot's capacity it takes", positiveNumber)
    .addOption(resourceOption())
    .option("--expected <time>", "how long it should run (default: learned from like tasks)", duration)
    .option("--preemptible", "let a task of much better priority stop it; it then starts again")
    .option("--kind <name>", "take the cost from the pool's table")
    .option("--owner <name>", "whose share it uses in a fair pool")
    .option("--timeout <time>", "the longest that an attempt may run (default: 6h)", duration)
    .option("--idle-timeout <time>", "the longest that it may print nothing", duration)
    .option("--queue-timeout <time>", "the longest wait for a bot (default: 1d)", duration)
    .option("--abandon-after <time>", "cancel it once nobody has followed it for this long", duration)
    .option("--no-wait-for-bot", "give up at once if no live bot matches")
    .option("--max-attempts <count>", "attempts in all (default: 3)", wholeNumber(1, 1000))
    .option(
      "--retry-on <endings>",
      "which earn another attempt, also failed or timeout (default: bot_lost,bot_error)",
      listOf(retryCause),
    )
    .option(
      "--bot-error-exit-codes <codes>",
      "with which the command blames the machine",
      listOf(wholeNumber(1, 255)),
    )
    .option("--concurrency <key>", "run one at a time among the tasks with this key")
    .option(
      "--supersede <which>",
      "cancel earlier tasks with the key: waiting or all",
      oneOf(["none", "waiting", "all"]),
    )
    .option("--reuse", "skip it if the same command and inputs have already succeeded with --reuse")
    .option("-q, --quiet", "say nothing while it waits")
    .addHelpText(
      "after",
      examples(
        "muster run -- uname -a",
        "muster run -d os=linux -d 'cores>=8' --cwd /srv/app -- make test",
        "muster run -i . -o 'reports/*.xml' --cache npm=.npm -- npm test",
        "muster run --concurrency prod -e VERSION=1.4 -- sh -c './deploy $VERSION'",
      ),
    )
    .action(async (words: string[], options, command: Command) => {
      if (options.supersede && !options.concurrency) command.error("error: --supersede needs --concurrency");
      await (await import("../commands/run.ts")).run(words, options);
    });
}

export function declareWorkCommands(program: Command): void {
  declareRun(program);
  declareBot(program);

  program
    .command("submit")
    .summary("submit a pipeline file, a batch or a task")
    .description("Submit a pipeline file, a list of tasks or one task, and print one id a line.")
    .argument("[file]", "a YAML or JSON file (default: standard input)")
    .addOption(poolOption("the pool of tasks that name none"))
    .addOption(tagOption("a tag for every task"))
    .option("-e, --env <name[=value]>", "a variable for every task; repeatable", variable)
    .option("--secret <name>", "a variable from here, as a secret of every task; repeatable", secret)
    .addOption(new Option("--check", "only check the file, without a server").conflicts("wait"))
    .option("--idempotency-key <key>", "makes this very submit safe to repeat")
    .option("-w, --wait", 'go on as "muster wait" does')
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples(
        "muster submit --wait -t commit=4f2a9c1 pipeline.yaml",
        "muster submit --check pipeline.yaml",
        "echo 'run: make' | muster submit",
      ),
    )
    .action(async (file, options) => (await import("../commands/submit.ts")).submit(file, options));

  program
    .command("wait")
    .summary("wait for tasks to end")
    .description(
      "Wait for tasks, or their latest retries, to end. Exits with 0 if all succeeded or were allowed to fail, 1 if not, and 124 at the timeout.",
    )
    .argument("[ids...]", "task ids (default: read from standard input)")
    .addOption(tagOption("wait for the tasks with this tag"))
    .addOption(poolOption("the pool in which to look for tags"))
    .option("--timeout <time>", "stop waiting after this long; the tasks go on", duration)
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples("muster submit pipeline.yaml | muster wait", "muster wait --tag commit=4f2a9c1 --timeout 30m"),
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

  declareFiles(program);
}
